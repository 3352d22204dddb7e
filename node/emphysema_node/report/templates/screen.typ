// The summary image, or the notice of a refusal.
#import "common.typ": *
#set page(width: 1024pt, height: auto, margin: 32pt, fill: black)
#set text(font: "Noto Sans", size: 20pt, fill: white)
#let faint = luma(185)
#let warning(words) = block(text(fill: rgb("#f0e442"), words))

#text(size: 18pt, fill: faint, (content.patient, content.scan).map(l => l.join("  ·  ")).join(linebreak()))

#if "refusal" in content [
  #v(60pt)
  #text(size: 44pt, weight: "bold")[Emphysema was not measured]
  #set text(size: 30pt)
  #warning(content.refusal)
  #text(size: 20pt, fill: faint)[If scores for this study arrive later, they replace this notice.]
  #v(120pt)
] else [
  #let summary = content.summary
  #grid(
    columns: (350pt, 1fr),
    gutter: 20pt,
    [
      #text(size: 28pt, weight: "bold")[Emphysema index] \
      #text(size: 84pt, weight: "bold", summary.index) \
      #summary.index_caption
      #grid(columns: (1fr, auto), row-gutter: 18pt, align: (left, right), ..summary.figures.map(((label, value)) => {
        (text(fill: faint, label), text(size: 24pt, weight: "bold", value))
      }).flatten())
    ],
    picture(content.figures.overlay, width: 100%),
  )
  #if summary.change != none { block(summary.change.lines.first()) }
  #for words in summary.warnings { warning(words) }
]

#text(size: 16pt, fill: faint)[#content.notice #h(1fr) #content.software]
