//! Which paint each cell of the timeline gets, and the legend that says so.

use std::collections::BTreeMap;

use rankscope_display::table::shortened;
use rankscope_text::format::{nanoseconds, printable, round_bytes, without_zeros};
use rankscope_timeline::{Activity, Class, Colouring, Meaning, Shade};
use rankscope_trace::Rank;

use super::palette::{self, Paint, Palette};
use super::scene::Picture;
use super::view::{Summary, View};

const LONGEST_NAME: usize = 28;
/// Each level of the longest events is this many times shorter than the one above.
const LONGEST_STEP: f32 = 3.0;
/// Durations start their scale at 100 ns.
const FIRST_DECADE: u32 = 2;

pub struct Inks {
    palette: Palette,
    summary: Summary,
    longest_ns: f32,
    /// By what the class means, which two traces share.
    named: BTreeMap<String, Paint>,
    is_by_state: bool,
    shows_letters: bool,
    pub title: String,
    pub legend: Vec<(Paint, String)>,
}

fn label(meaning: &Meaning) -> String {
    match meaning {
        Meaning::State(activity) => palette::name(*activity).to_owned(),
        Meaning::Uncoloured => "other calls".to_owned(),
        Meaning::Named(name, _) => printable(name),
        Meaning::Size(bytes, _) => format!("≥ {}", round_bytes(*bytes)),
        Meaning::Duration(_, ..=FIRST_DECADE) => "< 1 µs".to_owned(),
        Meaning::Duration(ns, _) => format!("≥ {}", without_zeros(nanoseconds(*ns))),
        Meaning::Cause(rank) => format!("rank {rank}"),
    }
}

impl Inks {
    pub fn new(view: &View, palette: Palette, pictures: &[&Picture]) -> Self {
        let shades =
            || pictures.iter().flat_map(|it| it.strips.iter().flat_map(|strip| &strip.shades));
        let mut inks = Self {
            palette,
            summary: view.summary,
            longest_ns: shades().map(|shade| shade.longest_ns).fold(1.0, f32::max),
            named: BTreeMap::new(),
            is_by_state: view.colouring == Colouring::State,
            shows_letters: view.shows_letters,
            title: String::new(),
            legend: Vec::new(),
        };
        let (title, subject, event) = match view.colouring {
            Colouring::State => ("State", "MPI", "call"),
            Colouring::Function => ("Function", "MPI", "call"),
            Colouring::Site => ("Call site", "MPI", "call"),
            Colouring::Size => ("Message size", "transfers", "transfer"),
            Colouring::Computation => ("Computation lasts", "computation", "computation"),
            Colouring::WaitCause => ("Waits caused by", "waits", "wait"),
        };
        let levels = 0..Palette::HEAT_LEVELS;
        match view.summary {
            Summary::Dominant => {
                inks.title = title.to_owned();
                inks.name_classes(pictures, view.colouring);
            }
            Summary::Share => {
                inks.title = format!("Share of time in {subject}");
                let from = |level| format!("≥ {}%", 100 * level / Palette::HEAT_LEVELS);
                inks.legend = levels.map(|level| (inks.heat(level), from(level))).collect();
            }
            Summary::Longest => {
                inks.title = format!("Longest {event}");
                let below = |level: usize| {
                    inks.longest_ns / LONGEST_STEP.powi((Palette::HEAT_LEVELS - 1 - level) as i32)
                };
                inks.legend = levels
                    .map(|level| {
                        (inks.heat(level), format!("≤ {}", nanoseconds(below(level) as i64)))
                    })
                    .collect();
            }
        }
        inks
    }

    /// The classes that fill most cells get a colour of their own, and keep it where they can.
    fn name_classes(&mut self, pictures: &[&Picture], colouring: Colouring) {
        let mut classes = BTreeMap::<String, (Class, &Meaning, usize)>::new();
        for picture in pictures {
            let mut cells = BTreeMap::<Class, usize>::new();
            picture
                .strips
                .iter()
                .flat_map(|strip| &strip.shades)
                .for_each(|shade| *cells.entry(shade.class).or_default() += 1);
            for (class, meaning) in &picture.meanings {
                classes.entry(label(meaning)).or_insert((*class, meaning, 0)).2 += cells[class];
            }
        }
        let mut classes = Vec::from_iter(classes);
        classes.sort_by_key(|(_, (_, _, cells))| std::cmp::Reverse(*cells));
        let mut is_taken = [false; Palette::DISTINCT];
        for (name, (_, meaning, _)) in &classes {
            let (Meaning::Named(_, number) | Meaning::Cause(Rank(number))) = **meaning else {
                continue;
            };
            let mut slots =
                (0..Palette::DISTINCT).map(|step| (number as usize + step) % Palette::DISTINCT);
            if let Some(slot) = slots.find(|&slot| !is_taken[slot]) {
                is_taken[slot] = true;
                self.named.insert(name.clone(), self.palette.distinct(slot, self.shows_letters));
            }
        }
        let order = |class: Class, meaning: &Meaning| match meaning {
            Meaning::State(Activity::Computation) => (0, class),
            Meaning::State(Activity::Mpi(_)) => (1, class),
            Meaning::Size(..) | Meaning::Duration(..) | Meaning::Cause(_) => (2, class),
            Meaning::Named(..) => (2, Class::default()),
            Meaning::State(_) | Meaning::Uncoloured => (3, class),
        };
        classes.sort_by_key(|(_, (class, meaning, _))| order(*class, meaning));
        for (name, (_, meaning, _)) in classes {
            let name = match meaning {
                Meaning::Named(..) | Meaning::Cause(_) if !self.named.contains_key(&name) => {
                    "others".to_owned()
                }
                Meaning::Uncoloured if colouring == Colouring::WaitCause => {
                    "MPI, not waiting".to_owned()
                }
                Meaning::Uncoloured if colouring == Colouring::Computation => "MPI".to_owned(),
                _ => shortened(&name, LONGEST_NAME),
            };
            let entry = (self.of_meaning(meaning), name);
            if !self.legend.contains(&entry) {
                self.legend.push(entry);
            }
        }
    }

    /// The paints of a picture's classes, for [`Self::paint`].
    pub fn of_classes(&self, picture: &Picture) -> BTreeMap<Class, Paint> {
        picture.meanings.iter().map(|(&class, meaning)| (class, self.of_meaning(meaning))).collect()
    }

    pub fn paint(&self, shade: &Shade, of_classes: &BTreeMap<Class, Paint>) -> Paint {
        let top = Palette::HEAT_LEVELS - 1;
        match (self.summary, shade.share) {
            (Summary::Dominant, _) => of_classes[&shade.class],
            (_, None) => self.palette.paint(Activity::Unrecorded, false),
            (Summary::Share, Some(share)) => {
                self.heat(((share * Palette::HEAT_LEVELS as f32) as usize).min(top))
            }
            (Summary::Longest, _) => self.heat(
                top.saturating_sub((self.longest_ns / shade.longest_ns).log(LONGEST_STEP) as usize),
            ),
        }
    }

    fn heat(&self, level: usize) -> Paint {
        self.palette.heat(level, self.shows_letters)
    }

    fn of_meaning(&self, meaning: &Meaning) -> Paint {
        let (palette, letters) = (self.palette, self.shows_letters);
        match *meaning {
            Meaning::State(Activity::Computation) if !self.is_by_state => palette.backdrop(),
            Meaning::State(activity) => palette.paint(activity, letters),
            Meaning::Uncoloured => palette.uncoloured(letters),
            Meaning::Size(_, step) => palette.scale(step as usize, letters),
            Meaning::Duration(_, decade) => {
                palette.scale(decade.saturating_sub(FIRST_DECADE) as usize, letters)
            }
            Meaning::Named(..) | Meaning::Cause(_) => {
                self.named.get(&label(meaning)).copied().unwrap_or(palette.others(letters))
            }
        }
    }
}
