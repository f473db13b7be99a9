//! The program's lines around the selected call.

use rankscope_display::table::shortened;
use rankscope_text::format::printable;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::canvas::{indented, write};
use crate::terminal::Palette;
use crate::terminal::layout::take_top;
use crate::terminal::scene::Scene;

pub fn draw(scene: &Scene, palette: Palette, mut area: Rect, buffer: &mut Buffer) {
    let rule = take_top(&mut area, 1);
    write(buffer, rule, 0, Span::styled("─".repeat(rule.width.into()), palette.muted()));
    let place = scene
        .cursor
        .value()
        .and_then(|cursor| cursor.spot.frame)
        .and_then(|frame| frame.file.zip(frame.line));
    let Some(((file, line), excerpt)) = scene.source.last().filter(|(key, _)| Some(**key) == place)
    else {
        let text = " No source line here. A program has them if it was compiled with -g.";
        return write(
            buffer,
            area,
            0,
            Span::styled(if place.is_none() { text } else { "" }, palette.muted()),
        );
    };
    let remark = excerpt.remark.map(|remark| format!("({remark}) ")).unwrap_or_default();
    let name =
        shortened(&printable(file), usize::from(rule.width).saturating_sub(remark.len() + 6));
    write(
        buffer,
        indented(rule, 1),
        0,
        vec![Span::styled(format!(" {name} "), palette.accent()), remark.into()],
    );
    let first = line.saturating_sub(u32::from(area.height) / 2);
    for (row, (number, text)) in
        excerpt.lines.iter().filter(|(number, _)| *number >= first).enumerate()
    {
        let (margin, style) = if number == line {
            (palette.selected(), Style::new().bold())
        } else {
            (palette.muted(), Style::new())
        };
        write(
            buffer,
            area,
            row,
            vec![
                Span::styled(format!("{number:6} "), margin),
                Span::styled(format!(" {text}"), style),
            ],
        );
    }
}
