#let content = json(bytes(sys.inputs.content))
#let accent = rgb("#0072b2")
#let caution = rgb("#d55e00")
#let muted = luma(95)

#let picture(svg, ..options) = image(bytes(svg), format: "svg", ..options)

#let figures(svgs) = grid(columns: (1fr, 1fr), gutter: 6pt, ..svgs.map(svg => picture(svg, width: 100%)))

#let numbers(found) = block(breakable: found.rows.len() > 24, {
  if found.title != "" { heading(level: 2, found.title) }
  set text(size: 8.5pt, number-width: "tabular")
  table(
    columns: (auto,) + (1fr,) * (found.header.len() - 1),
    align: (x, y) => (if x == 0 { left } else { right }) + bottom,
    inset: (x: 4pt, y: 3.2pt),
    stroke: (x, y) => if y == 0 { (bottom: 0.6pt + muted) },
    fill: (x, y) => if calc.odd(y) { luma(245) },
    table.header(..found.header.map(cell => text(size: 7.5pt, fill: muted, cell))),
    ..found.rows.flatten(),
  )
})

#let paper(title, running: "", body) = {
  set document(title: title, date: none)
  set text(font: "Noto Sans", size: 9pt)
  set page(
    paper: "a4",
    margin: (x: 15mm, top: 15mm, bottom: 19mm),
    header: context if here().page() > 1 { text(size: 7.5pt, fill: muted, running) },
    footer: context text(size: 7.5pt, fill: muted)[
      #content.notice #h(1fr) #content.software #h(1em) #counter(page).display("1 / 1", both: true)
    ],
  )
  show heading.where(level: 1): set text(size: 15pt)
  show heading.where(level: 2): set text(size: 10pt, fill: accent)
  body
}
