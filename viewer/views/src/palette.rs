//! Colours, and the characters that stand in for them.

use std::env;

use rankscope_display::plot::Rgb;
use rankscope_timeline::Activity;
use rankscope_trace::Category;
use rankscope_trace::rows::DeviceKind;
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

/// The character without colour, and the colour among 16 and among 256.
pub type Look = (char, Color, u8);

/// The name, and the parts of a [`Look`].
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
        Activity::Device(DeviceKind::Kernel) => ("kernel", 'K', Green, 40),
        Activity::Device(DeviceKind::Copy) => ("copy", 'D', LightCyan, 80),
        Activity::Device(DeviceKind::Communication) => ("NCCL", 'N', Yellow, 172),
        Activity::Device(DeviceKind::Launch) => ("launch", 'l', White, 187),
        Activity::Device(DeviceKind::Wait) => ("wait for GPU", 'g', Cyan, 103),
        Activity::Idle => ("idle", '.', DarkGray, 238),
        Activity::NotRunning => ("not running", '_', Gray, 245),
        Activity::Flush => ("tracer flush", '!', White, 231),
        Activity::Paused => ("tracer paused", '-', DarkGray, 240),
        Activity::Unrecorded => ("outside the log", ' ', Color::Reset, 0),
    }
}

pub fn name(activity: Activity) -> &'static str {
    look(activity).0
}

/// In a picture; `None` where the paper shows.
pub fn picture_colour(activity: Activity) -> Option<Rgb> {
    rgb(Color::Indexed(look(activity).3))
}

/// From little to much.
pub const HEAT: [Look; 6] = [
    ('.', Blue, 24),
    (':', Magenta, 31),
    ('░', Red, 37),
    ('▒', LightRed, 79),
    ('▓', Yellow, 150),
    ('█', LightYellow, 221),
];

/// Computation, where the colours are about something else.
pub const BACKDROP: Look = ('░', Blue, 237);
/// Calls that the colouring leaves out.
pub const UNCOLOURED: Look = ('~', DarkGray, 244);
/// What got no colour of its own.
pub const OTHERS: Look = ('*', Gray, 252);
pub const PAPER: Rgb = [0xff; 3];

/// Okabe and Ito's colours, and two more. Without colour they are letters.
pub const DISTINCT: [Look; 8] = [
    ('A', LightYellow, 214),
    ('B', LightCyan, 117),
    ('C', Green, 36),
    ('D', LightMagenta, 175),
    ('E', White, 228),
    ('F', Red, 166),
    ('G', Cyan, 26),
    ('H', Magenta, 97),
];

/// From little to much, and from dark to light.
pub const SCALE: [Look; 8] = [
    ('1', Magenta, 54),
    ('2', Red, 61),
    ('3', Green, 31),
    ('4', Cyan, 37),
    ('5', LightRed, 78),
    ('6', Yellow, 149),
    ('7', LightYellow, 220),
    ('8', White, 230),
];

impl Palette {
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

    /// With `letters`, a state has its character as well as its colour.
    pub(crate) fn paint(self, activity: Activity, letters: bool) -> Paint {
        let (_, symbol, basic, indexed) = look(activity);
        let has_letter = match activity {
            Activity::Unrecorded => return Paint { symbol, style: Style::new() },
            Activity::Computation => false,
            Activity::Paused => true,
            // Among 16 colours, these share theirs with another state.
            Activity::OpenMpCritical
            | Activity::OpenMpTaskwait
            | Activity::Device(_)
            | Activity::Idle => letters || self == Self::Colours16,
            _ => letters,
        };
        self.fill((symbol, basic, indexed), has_letter)
    }

    pub(crate) fn fill(self, (symbol, basic, indexed): Look, letters: bool) -> Paint {
        let (ink, ground) = match self {
            Self::NoColour => return Paint { symbol, style: Style::new() },
            Self::Colours16 if matches!(basic, Blue | Red | Magenta | DarkGray) => (White, basic),
            Self::Colours16 => (Black, basic),
            Self::Colours256 if is_dark(indexed) => (Color::Indexed(231), Color::Indexed(indexed)),
            Self::Colours256 => (Color::Indexed(16), Color::Indexed(indexed)),
        };
        Paint { symbol: if letters { symbol } else { ' ' }, style: Style::new().fg(ink).bg(ground) }
    }

    /// For captions. A middle grey is readable on dark and on light backgrounds.
    pub(crate) fn muted(self) -> Style {
        match self {
            Self::Colours256 => Style::new().fg(Color::Indexed(244)),
            _ => Style::new(),
        }
    }

    pub(crate) fn accent(self) -> Style {
        match self {
            Self::NoColour => Style::new(),
            Self::Colours16 => Style::new().fg(Cyan),
            Self::Colours256 => Style::new().fg(Color::Indexed(32)),
        }
    }

    pub(crate) fn chart(self) -> Style {
        match self {
            Self::Colours256 => Style::new().fg(Color::Indexed(60)),
            _ => self.accent(),
        }
    }

    /// For the lines of a chart.
    pub(crate) fn line(self, number: usize) -> Style {
        let (basic, indexed) = [(Cyan, 32), (Red, 166), (Green, 36), (Magenta, 133)][number % 4];
        Style { fg: self.fill((' ', basic, indexed), false).style.bg, ..Style::new() }
    }

    pub(crate) fn selected(self) -> Style {
        self.accent().reversed().bold()
    }

    pub(crate) fn warning(self) -> Style {
        match self {
            Self::NoColour => Style::new().reversed(),
            _ => self.fill((' ', Yellow, 214), false).style,
        }
    }
}

/// For a picture on white, where a dark backdrop would weigh most.
pub fn on_paper(colour: Color) -> Option<Rgb> {
    rgb(if colour == Color::Indexed(BACKDROP.2) { Color::Indexed(254) } else { colour })
}

/// The usual value of a colour among 256.
pub fn rgb(colour: Color) -> Option<Rgb> {
    let Color::Indexed(indexed @ 16..) = colour else { return None };
    Some(match indexed - 16 {
        cube @ ..216 => [cube / 36, cube / 6 % 6, cube % 6]
            .map(|level| if level == 0 { 0 } else { 55 + 40 * level }),
        grey => [8 + 10 * (grey - 216); 3],
    })
}

/// For the colour cube and the greys of a 256-colour terminal.
pub fn is_dark(indexed: u8) -> bool {
    match indexed.saturating_sub(16) {
        cube @ ..216 => 3 * (cube / 36) + 6 * (cube / 6 % 6) + cube % 6 < 20,
        grey => grey < 228,
    }
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, chain, iproduct};

    use super::*;

    /// Viénot, Brettel and Mollon's (1999) projections for the two common kinds of colour blindness.
    const SEEN_BY: [[[f64; 3]; 3]; 2] = [
        [[0.1124, 0.8876, 0.0], [0.1124, 0.8876, 0.0], [0.0040, -0.0040, 1.0]],
        [[0.2928, 0.7072, 0.0], [0.2928, 0.7072, 0.0], [-0.0223, 0.0223, 1.0]],
    ];

    #[test]
    fn the_common_states_and_the_distinct_colours_stay_apart_for_the_colour_blind() {
        use Category::{Barrier, Collective, Receive, Send, Wait};
        let common = [Send, Receive, Wait, Collective, Barrier].map(Activity::Mpi);
        let states = chain!(common, [Activity::Computation]).map(|state| look(state).3).collect();
        let distinct = DISTINCT.map(|look| look.2).to_vec();
        for (colours, eyes) in iproduct!([states, distinct], SEEN_BY) {
            let seen = |indexed| {
                let colour = rgb(Color::Indexed(indexed)).unwrap();
                let linear = colour.map(|part| (f64::from(part) / 255.0).powf(2.2));
                let mixed = eyes.map(|row| (0..3).map(|at| row[at] * linear[at]).sum::<f64>());
                mixed.map(|part| 255.0 * part.max(0.0).powf(1.0 / 2.2))
            };
            for (&a, &b) in colours.iter().tuple_combinations() {
                let squares = (0..3).map(|at| (seen(a)[at] - seen(b)[at]).powi(2));
                let distance = squares.sum::<f64>().sqrt();
                assert!(distance > 35.0, "{a} and {b} are {distance:.0} apart");
            }
        }
    }
}
