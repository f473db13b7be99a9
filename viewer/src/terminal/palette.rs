//! Colours, and the characters that stand in for them.

use std::env;

use rankscope_analysis::timeline::Activity;
use rankscope_trace::Category;
use ratatui::style::Color::{
    self, Black, Blue, Cyan, DarkGray, Gray, Green, LightCyan, LightGreen, LightMagenta, LightRed,
    LightYellow, Magenta, Red, White, Yellow,
};
use ratatui::style::Style;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Palette {
    NoColour,
    Colours16,
    Colours256,
}

/// How to fill a cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Paint {
    /// A space where the background says it all.
    pub symbol: char,
    /// Its foreground is readable on its background.
    pub style: Style,
}

/// The name, the character without colour, and the colour among 16 and among 256.
fn look(activity: Activity) -> (&'static str, char, Color, u8) {
    match activity {
        Activity::Computation => ("computation", '░', Blue, 24),
        Activity::Mpi(Category::Send) => ("send", 'S', LightYellow, 221),
        Activity::Mpi(Category::Receive) => ("receive", 'R', LightRed, 209),
        Activity::Mpi(Category::SendReceive) => ("sendrecv", 'X', Yellow, 223),
        Activity::Mpi(Category::Wait) => ("wait", 'W', Red, 161),
        Activity::Mpi(Category::Poll) => ("poll", 'P', LightMagenta, 218),
        Activity::Mpi(Category::Collective) => ("collective", 'C', LightGreen, 36),
        Activity::Mpi(Category::Barrier) => ("barrier", 'B', Magenta, 135),
        Activity::Mpi(Category::OneSided) => ("one-sided", 'O', LightCyan, 117),
        Activity::Mpi(Category::Io) => ("I/O", 'F', Cyan, 94),
        Activity::Mpi(Category::Lifecycle) => ("start-up/shutdown", 'L', DarkGray, 242),
        Activity::Mpi(Category::Other) => ("other MPI", 'M', Gray, 250),
        Activity::OpenMpBarrier => ("OpenMP barrier", 'b', Green, 64),
        Activity::OpenMpCritical => ("OpenMP critical", 'c', Green, 149),
        Activity::OpenMpTaskwait => ("OpenMP taskwait", 't', Green, 108),
        Activity::Idle => ("idle", '.', DarkGray, 238),
        Activity::Flush => ("tracer flush", '!', White, 231),
        Activity::Paused => ("tracer paused", '-', DarkGray, 240),
        Activity::Unrecorded => ("outside the log", ' ', Color::Reset, 0),
    }
}

pub fn name(activity: Activity) -> &'static str {
    look(activity).0
}

/// From little to much: the character without colour, and the colour among 16 and among 256.
const HEAT: [(char, Color, u8); 6] = [
    ('.', Blue, 24),
    (':', Magenta, 31),
    ('░', Red, 37),
    ('▒', LightRed, 79),
    ('▓', Yellow, 150),
    ('█', LightYellow, 221),
];

impl Palette {
    pub const HEAT_LEVELS: usize = HEAT.len();

    pub fn from_environment() -> Self {
        let variable = |name| env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let term = variable("TERM");
        let rich = ["256color", "direct", "kitty", "tmux"].iter().any(|part| term.contains(part));
        if !variable("NO_COLOR").is_empty() || term == "dumb" {
            Self::NoColour
        } else if rich || !variable("COLORTERM").is_empty() {
            Self::Colours256
        } else {
            Self::Colours16
        }
    }

    pub(super) fn paint(self, activity: Activity) -> Paint {
        let (_, symbol, basic, indexed) = look(activity);
        let paint = self.fill(symbol, basic, indexed);
        let shares_colour = self == Self::Colours16
            && matches!(
                activity,
                Activity::OpenMpCritical | Activity::OpenMpTaskwait | Activity::Idle
            );
        match activity {
            Activity::Unrecorded => Paint { symbol, style: Style::new() },
            _ if shares_colour || activity == Activity::Paused => Paint { symbol, ..paint },
            _ => paint,
        }
    }

    pub(super) fn heat(self, level: usize) -> Paint {
        let (symbol, basic, indexed) = HEAT[level];
        self.fill(symbol, basic, indexed)
    }

    fn fill(self, symbol: char, basic: Color, indexed: u8) -> Paint {
        let (ink, ground) = match self {
            Self::NoColour => return Paint { symbol, style: Style::new() },
            Self::Colours16 if matches!(basic, Blue | Red | Magenta | DarkGray) => (White, basic),
            Self::Colours16 => (Black, basic),
            Self::Colours256 => {
                (Color::Indexed(if is_dark(indexed) { 231 } else { 16 }), Color::Indexed(indexed))
            }
        };
        Paint { symbol: ' ', style: Style::new().fg(ink).bg(ground) }
    }

    /// For captions. A middle grey is readable on dark and on light backgrounds.
    pub(super) fn muted(self) -> Style {
        match self {
            Self::Colours256 => Style::new().fg(Color::Indexed(245)),
            _ => Style::new(),
        }
    }

    pub(super) fn accent(self) -> Style {
        match self {
            Self::NoColour => Style::new(),
            Self::Colours16 => Style::new().fg(Cyan),
            Self::Colours256 => Style::new().fg(Color::Indexed(38)),
        }
    }

    pub(super) fn chart(self) -> Style {
        match self {
            Self::Colours256 => Style::new().fg(Color::Indexed(60)),
            _ => self.accent(),
        }
    }

    pub(super) fn selected(self) -> Style {
        self.accent().reversed().bold()
    }

    pub(super) fn warning(self) -> Style {
        match self {
            Self::NoColour => Style::new().reversed(),
            _ => self.fill(' ', Yellow, 214).style,
        }
    }
}

/// For the colour cube and the greys of a 256-colour terminal.
fn is_dark(indexed: u8) -> bool {
    match indexed.saturating_sub(16) {
        cube @ ..216 => 3 * (cube / 36) + 6 * (cube / 6 % 6) + cube % 6 < 20,
        grey => grey < 228,
    }
}
