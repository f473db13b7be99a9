//! The program's lines around the selected call.

use rankscope_display::table::shortened;
use rankscope_text::format::printable;
use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::canvas::Canvas;
use crate::terminal::area::Area;
use crate::terminal::scene::Scene;

pub fn draw(scene: &Scene, mut area: Rect, canvas: &mut Canvas) {
    let rule = area.take_top(1);
    canvas.rule(rule);
    let Some(place @ (file, line)) = scene.source_line() else {
        let text = " No source line here. A program has them if it was compiled with -g.";
        return canvas.write(area, canvas.muted(text));
    };
    let Some((_, excerpt)) = scene.source.last().filter(|(read, _)| *read == place) else { return };
    let remark = excerpt.remark.map(|remark| format!("({remark}) ")).unwrap_or_default();
    let name =
        shortened(&printable(&file), usize::from(rule.width).saturating_sub(remark.len() + 6));
    canvas.write(rule.indented(1), canvas.accent(format!(" {name} ")) + remark.into());
    let first = line.saturating_sub(u32::from(area.height) / 2);
    let shown = excerpt.lines.iter().filter(|(number, _)| *number >= first);
    for (row, (number, text)) in area.rows().zip(shown) {
        let margin = canvas.selected_if(*number == line, canvas.muted(format!("{number:6} ")));
        let text = format!(" {text}");
        canvas.write(row, margin + if *number == line { text.bold() } else { text.into() });
    }
}
