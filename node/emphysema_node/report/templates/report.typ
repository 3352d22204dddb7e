#import "common.typ": *
#let summary = content.summary
#show: paper.with("Emphysema on CT", running: content.patient.first())

#set text(size: 10pt)
#grid(
  columns: (1fr, 1.3fr),
  gutter: 12pt,
  [
    = Emphysema on CT
    #strong(content.patient.first()) \
    #content.patient.slice(1).join(linebreak())
  ],
  align(right + bottom, text(size: 9pt, fill: muted, content.scan.join(linebreak()))),
)
#line(length: 100%, stroke: 0.6pt + muted)

#grid(
  columns: (1fr, 1fr),
  gutter: 14pt,
  [
    == How much
    #text(size: 40pt, weight: "bold", summary.index) \
    #summary.index_caption
    #grid(columns: (1fr,) * 3, row-gutter: 9pt, ..summary.figures.map(((label, value)) => [
      #text(size: 7.5pt, fill: muted, label) \ #text(size: 12pt, weight: "bold", value)
    ]))
    == Can it be trusted
    #if summary.warnings == () [The checks of coverage, masks, noise and calibration found nothing to warn of.] else {
      block(stroke: (left: 2.5pt + caution), inset: (left: 7pt, y: 2pt), summary.warnings.join(parbreak()))
    }
  ],
  [
    == Where
    #align(center, picture(content.figures.diagram, height: 78mm))
  ],
)

== For the report
#block(fill: luma(242), inset: 8pt, radius: 3pt, width: 100%, summary.sentence)
#numbers(summary.regions)

#pagebreak()
= Evidence
#grid(columns: (1fr,) * 4, gutter: 3pt, ..("axial", "coronal", "sagittal", "rendering").map(name => {
  picture(content.figures.at(name), width: 100%)
}))
#for (name, colour) in content.legend [#box(square(size: 6pt, fill: rgb(colour))) #text(size: 8pt, name) #h(6pt)]
#set text(size: 7.5pt)
#let charts = ("histograms", "clusters", "domes").filter(name => name in content.figures)
#grid(
  columns: (1fr, 1fr),
  gutter: 8pt,
  ..charts.map(name => picture(content.figures.at(name), width: 100%)),
  ..summary.details.chunks(2).map(pair => stack(spacing: 6pt, ..pair.map(numbers))),
)
#summary.notes.join(" ")

#if summary.change != none or summary.estimates != none { pagebreak() }
#set text(size: 9pt)
#if summary.change != none [
  = Change
  #summary.change.lines.join(parbreak())
  #figures(content.trends)
  #for found in summary.change.tables { numbers(found) }
]
#if summary.estimates != none { numbers(summary.estimates) }
