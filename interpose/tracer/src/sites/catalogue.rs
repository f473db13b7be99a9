//! What the process knows about its code addresses, and the modules and sites that it has defined.

use rankscope_rawlog::definition::{Frame, Module, Site};
use rustc_hash::FxHashMap;

use super::CODE_EPOCH;
use super::module::{LoadedModule, Part};
use super::unwind::Rule;
use super::verdict::function_of_binding;
use crate::linking::objects;
use crate::linking::processor::is_call_by_name;
use crate::tracer::Tracer;

/// What is known about a return address.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub part: Part,
    pub rule: Option<Rule>,
    /// 0 for code outside any module.
    module: u32,
    offset: usize,
    /// The MPI function that the enclosing function wraps or binds.
    pub wraps: Option<u16>,
    pub calls_by_name: bool,
}

#[derive(Default)]
pub struct Catalogue {
    epoch: u64,
    /// By load address.
    loaded: FxHashMap<usize, LoadedModule>,
    places: FxHashMap<usize, Place>,
    module_ids: FxHashMap<Module, u32>,
    site_ids: FxHashMap<Vec<Frame>, u32>,
}

impl Catalogue {
    pub fn place(&mut self, tracer: &Tracer, address: usize) -> Place {
        if std::mem::replace(&mut self.epoch, CODE_EPOCH.now()) != self.epoch {
            self.loaded.clear();
            self.places.clear();
        }
        if let Some(&place) = self.places.get(&address) {
            return place;
        }
        let place = objects::containing(address, |object| {
            let module = self.loaded.entry(object.base).or_insert_with(|| {
                let mut module = LoadedModule::describe(object, address);
                let next = self.module_ids.len() as u32 + 1;
                module.definition.id =
                    *self.module_ids.entry(module.definition.clone()).or_insert_with(|| {
                        tracer.define(Module { id: next, ..module.definition.clone() });
                        next
                    });
                module
            });
            let (rule, function_start) = Rule::find(object, address).unwrap_or_default();
            let wraps = match module.part {
                Part::Binding => {
                    object.names_at(address - 1).iter().find_map(|name| function_of_binding(name))
                }
                _ => module.wrappers.get(&function_start).copied(),
            };
            let code = object.bytes_from(address - 6).and_then(|code| code.first_chunk().copied());
            let calls_by_name = code.is_none_or(is_call_by_name);
            Some(Place {
                part: module.part,
                rule,
                module: module.definition.id,
                offset: address - object.base,
                wraps,
                calls_by_name,
            })
        });
        *self.places.entry(address).or_insert(place.unwrap_or_default())
    }

    /// 0 if there is no frame in a module.
    pub fn site(&mut self, tracer: &Tracer, stack: &[Place]) -> u32 {
        let in_modules = stack.iter().take_while(|place| place.module != 0);
        let frames: Vec<_> = in_modules
            .map(|place| Frame { module: place.module, offset: place.offset as u64 })
            .collect();
        if frames.is_empty() {
            return 0;
        }
        let next = self.site_ids.len() as u32 + 1;
        *self.site_ids.entry(frames).or_insert_with_key(|frames| {
            tracer.define(Site {
                id: next,
                frames: frames.clone(),
                depth: tracer.settings.stack_depth as u32,
            });
            next
        })
    }
}
