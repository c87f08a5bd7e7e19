//! Writes a measured table.

use super::{Figure, Table, Target};

/// `figures` holds those of each row. A row's further targets get lines of their own.
pub fn render(table: &Table, figures: &[Vec<Figure>]) -> String {
    let mut names = Vec::new();
    for figure in figures.iter().flatten() {
        if !names.contains(&&*figure.name) {
            names.push(&*figure.name);
        }
    }
    let mut headings = [&[""], &*names].concat();
    if table.rows.iter().any(|row| !row.targets.is_empty()) {
        headings.extend(Target::HEADINGS);
    }

    let mut lines = vec![headings.into_iter().map(String::from).collect()];
    for (row, figures) in table.rows.iter().zip(figures) {
        let cell = |name: &&str| figures.iter().find(|it| it.name == *name).map_or_else(String::new, Figure::to_string);
        let mut verdicts = row.targets.iter().map(|target| target.judge(figures));
        let measured = [row.label.clone()].into_iter().chain(names.iter().map(cell));
        lines.push(measured.chain(verdicts.next().into_iter().flatten()).collect());
        lines.extend(verdicts.map(|verdict| [vec![String::new(); 1 + names.len()], verdict.into()].concat()));
    }
    format!("### {}\n\n{}", table.title, align(lines))
}

/// Pads the first column on its right and the others on their left, and rules off the headings.
fn align(mut lines: Vec<Vec<String>>) -> String {
    let width = |column| lines.iter().filter_map(|line| line.get(column)).map(|it: &String| it.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let rule = |(column, &width): (usize, &usize)| format!("{:->width$}", if column == 0 { "" } else { ":" });
    lines.insert(1, widths.iter().enumerate().map(rule).collect());

    let write = |line: &Vec<String>| {
        let pad = |(column, &width): (usize, &usize)| {
            let cell = line.get(column).map_or("", String::as_str);
            if column == 0 { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        };
        format!("| {} |", widths.iter().enumerate().map(pad).collect::<Vec<_>>().join(" | "))
    };
    lines.iter().map(write).collect::<Vec<_>>().join("\n")
}
