//! What the process knows about its code addresses, and the modules and sites that it has defined.

use std::sync::{LazyLock, Mutex, MutexGuard};

use rankscope_guest::elf::{self, Object};
use rankscope_guest::os::lock;
use rankscope_guest::processor::is_call_by_name;
use rankscope_guest::unwind::Layout;
use rankscope_rawlog::definition::{Frame, Site};
use rustc_hash::FxHashMap;

use super::module::{LoadedModule, Part};
use super::verdict::{Place, function_of_binding};
use crate::cache::CODE;
use crate::tracer::Tracer;
use crate::{numbers, python};

/// Bounds the memory of a program whose call paths never repeat.
const MOST_SITES: usize = 1 << 16;
const TOO_MANY_SITES: &str = "a rank made its calls from over 65,536 different call paths; further ones have only their last line";

/// Call it shielded.
pub fn catalogue() -> MutexGuard<'static, Catalogue> {
    static CATALOGUE: LazyLock<Mutex<Catalogue>> = LazyLock::new(Mutex::default);
    lock(&CATALOGUE)
}

/// Call it shielded. The loader's lock comes before the catalogue's, since the program may use files
/// while it has that one, as a backtrace does.
pub fn place(tracer: &Tracer, address: usize) -> Place {
    let known = catalogue().places().get(&address).copied();
    known.unwrap_or_else(|| {
        let found =
            elf::containing(address, |object| Some(catalogue().look_up(tracer, object, address)));
        *catalogue().places().entry(address).or_insert(found.unwrap_or_default())
    })
}

#[derive(Default)]
pub struct Catalogue {
    epoch: u64,
    /// By load address.
    loaded: FxHashMap<usize, LoadedModule>,
    places: FxHashMap<usize, Place>,
    site_ids: FxHashMap<Vec<Frame>, u32>,
}

impl Catalogue {
    fn places(&mut self) -> &mut FxHashMap<usize, Place> {
        if std::mem::replace(&mut self.epoch, CODE.now()) != self.epoch {
            self.loaded.clear();
            self.places.clear();
        }
        &mut self.places
    }

    fn look_up(&mut self, tracer: &Tracer, object: &Object, address: usize) -> Place {
        let loaded = self.loaded.entry(object.base).or_insert_with(|| {
            let loaded = LoadedModule::describe(object, address);
            python::meet(tracer, object);
            loaded
        });
        let layout = Layout::at(object, address - 1).unwrap_or_default();
        let wraps = match loaded.part {
            Part::Binding => {
                object.names_at(address - 1).iter().find_map(|name| function_of_binding(name))
            }
            _ => loaded.wrappers.get(&layout.function_start).copied(),
        };
        let code = object.bytes_from(address - 6).and_then(|code| code.first_chunk().copied());
        let calls_by_name = code.is_none_or(is_call_by_name);
        let (module, offset) = (loaded.id, address - object.base);
        Place { part: loaded.part, layout, module, offset, wraps, calls_by_name }
    }

    /// 0 if there is no frame in a module.
    pub fn site(&mut self, tracer: &Tracer, stack: &[Place]) -> u32 {
        let in_modules = stack.iter().take_while(|place| place.module != 0);
        let frame = |place: &Place| Frame { module: place.module, offset: place.offset as u64 };
        let mut frames = Vec::from_iter(in_modules.map(frame));
        if self.site_ids.len() >= MOST_SITES && !self.site_ids.contains_key(&frames) {
            tracer.note(TOO_MANY_SITES);
            frames.truncate(1);
        }
        if frames.is_empty() {
            return 0;
        }
        let next = self.site_ids.len() as u32 + 1;
        *self.site_ids.entry(frames).or_insert_with_key(|frames| {
            let depth = tracer.settings.stack_depth as u32;
            numbers::log_new(tracer);
            tracer.define(Site { id: next, frames: frames.clone(), depth });
            next
        })
    }
}
