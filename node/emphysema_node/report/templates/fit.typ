#import "common.typ": *
#show: paper.with(content.title, running: content.title)

= #content.title
#list(..content.lines)
#for found in content.tables { numbers(found) }
#figures(content.figures)
