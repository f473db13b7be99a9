#!/usr/bin/env python3
"""Draw a tmux pane as a picture.

Usage: tmux capture-pane -ep | scripts/screenshot.py OUT.png

Needs Pillow and the DejaVu Sans Mono font (Debian: python3-pil, fonts-dejavu-core).
Pass -N to tmux as well to keep coloured cells at the ends of lines.
"""

import re
import sys
import unicodedata
from dataclasses import dataclass, replace

from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]
Box = tuple[float, float, float, float]

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 12, 24, 20, 16
INK: Colour = (220, 223, 228)
GROUND: Colour = (18, 20, 26)
BASIC_COLOURS = bytes.fromhex(
    "000000 cd0000 00cd00 cdcd00 2040c8 cd00cd 00cdcd e5e5e5"
    "7f7f7f ff5555 55ff55 ffff55 5c5cff ff55ff 55ffff ffffff"
)

# Left, top, right and bottom, as parts of a cell. A font would leave seams between these.
BLOCKS: dict[str, Box] = {
    **{chr(0x2580 + n): (0, 1 - n / 8, 1, 1) for n in range(1, 9)},
    **{chr(0x2590 - n): (0, 0, n / 8, 1) for n in range(1, 8)},
    "▐": (0.5, 0, 1, 1),
    "▕": (7 / 8, 0, 1, 1),
    "┃": (1 / 3, 0, 2 / 3, 1),
}
# The column and row of each bit of a braille character.
DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


@dataclass(frozen=True)
class Style:
    ink: Colour = INK
    ground: Colour = GROUND
    bold: bool = False
    reverse: bool = False


@dataclass(frozen=True)
class Cell:
    column: int
    row: int
    width: int
    symbol: str
    style: Style


def indexed_colour(index: int) -> Colour:
    if index < 16:
        red, green, blue = BASIC_COLOURS[3 * index : 3 * index + 3]
    elif index < 232:
        levels = [0, 95, 135, 175, 215, 255]
        red, green, blue = (levels[(index - 16) // step % 6] for step in (36, 6, 1))
    else:
        red = green = blue = 8 + 10 * (index - 232)
    return red, green, blue


def restyled(style: Style, parameters: str) -> Style:
    """Apply one SGR escape sequence."""
    codes = iter(int(code or 0) for code in re.split("[;:]", parameters))
    for code in codes:
        if code == 0:
            style = Style()
        elif code in (1, 22):
            style = replace(style, bold=code == 1)
        elif code in (7, 27):
            style = replace(style, reverse=code == 7)
        elif code // 10 in (3, 4, 9, 10):
            is_ink = code // 10 in (3, 9)
            if code % 10 == 9:
                colour = INK if is_ink else GROUND
            elif code % 10 != 8:
                colour = indexed_colour(code % 10 + (8 if code >= 90 else 0))
            elif next(codes) == 5:
                colour = indexed_colour(next(codes))
            else:
                colour = (next(codes), next(codes), next(codes))
            style = replace(style, ink=colour) if is_ink else replace(style, ground=colour)
    return style


def parse(capture: str) -> list[Cell]:
    cells = []
    style = Style()
    for row, line in enumerate(capture.splitlines()):
        column = 0
        for parameters, symbol in re.findall(r"\x1b\[([0-9;:]*)m|(.)", line):
            if symbol:
                width = 2 if unicodedata.east_asian_width(symbol) in "WF" else 1
                cells.append(Cell(column, row, width, symbol, style))
                column += width
            else:
                style = restyled(style, parameters)
    return cells


def paint(canvas: ImageDraw.ImageDraw, cell: Cell, font: ImageFont.FreeTypeFont) -> None:
    x, y = MARGIN + cell.column * CELL_WIDTH, MARGIN + cell.row * CELL_HEIGHT

    def pixels(left: float, top: float, right: float, bottom: float) -> Box:
        return (
            x + left * CELL_WIDTH,
            y + top * CELL_HEIGHT,
            x + right * CELL_WIDTH - 1,
            y + bottom * CELL_HEIGHT - 1,
        )

    ink, ground = cell.style.ink, cell.style.ground
    if cell.style.reverse:
        ink, ground = ground, ink
    canvas.rectangle(pixels(0, 0, cell.width, 1), fill=ground)
    if cell.symbol in BLOCKS:
        canvas.rectangle(pixels(*BLOCKS[cell.symbol]), fill=ink)
    elif "\u2800" <= cell.symbol <= "\u28ff":
        for bit, (column, row) in enumerate(DOTS):
            if ord(cell.symbol) >> bit & 1:
                left, top = column / 2 + 1 / 8, row / 4 + 1 / 16
                canvas.rectangle(pixels(left, top, left + 1 / 4, top + 1 / 8), fill=ink)
    else:
        canvas.text((x, y), cell.symbol, font=font, fill=ink)


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    cells = parse(sys.stdin.buffer.read().decode(errors="replace"))
    if not cells:
        sys.exit("standard input: empty\nfix: pipe `tmux capture-pane -ep` into this script")
    try:
        regular = ImageFont.truetype("DejaVuSansMono.ttf", FONT_SIZE)
        bold = ImageFont.truetype("DejaVuSansMono-Bold.ttf", FONT_SIZE)
    except OSError:
        sys.exit("DejaVu Sans Mono: font not found\nfix: install fonts-dejavu-core")
    columns = max(cell.column + cell.width for cell in cells)
    size = (
        2 * MARGIN + columns * CELL_WIDTH,
        2 * MARGIN + (cells[-1].row + 1) * CELL_HEIGHT,
    )
    picture = Image.new("RGB", size, GROUND)
    canvas = ImageDraw.Draw(picture)
    for cell in cells:
        paint(canvas, cell, bold if cell.style.bold else regular)
    picture.save(sys.argv[1], optimize=True)


if __name__ == "__main__":
    main()
