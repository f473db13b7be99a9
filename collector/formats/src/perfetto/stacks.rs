//! Defines each call path where a sample first has it.

use indexmap::IndexSet;
use rankscope_trace::rows::Frame;
use rankscope_trace::{CallTree, Name};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::schema::{Callstack, InternedData, InternedName, Mapping, StackFrame};

#[derive(Default)]
pub struct Names(IndexSet<Name, FxBuildHasher>);

impl Names {
    /// A new name's definition goes into `new`.
    pub fn iid(&mut self, name: Name, new: &mut Vec<InternedName>) -> u64 {
        let (index, is_new) = self.0.insert_full(name);
        let iid = index as u64 + 1;
        new.extend(is_new.then(|| InternedName { iid, name: name.to_string() }));
        iid
    }
}

#[derive(Default)]
pub struct Stacks {
    functions: Names,
    files: Names,
    modules: Names,
    frames: FxHashMap<(Name, Name, Option<Name>, Option<u32>), u64>,
    defined: FxHashSet<u32>,
}

impl Stacks {
    pub fn iid(&mut self, tree: &CallTree, leaf: u32, new: &mut InternedData) -> u64 {
        let iid = u64::from(leaf) + 1;
        if self.defined.insert(leaf) {
            let mut frame_ids = Vec::from_iter(tree.path(leaf).map(|frame| self.frame(frame, new)));
            frame_ids.reverse();
            new.callstacks.push(Callstack { iid, frame_ids });
        }
        iid
    }

    fn frame(&mut self, frame: &Frame, new: &mut InternedData) -> u64 {
        let iid = self.frames.len() as u64 + 1;
        let &Frame { function, module, file, line, .. } = frame;
        *self.frames.entry((function, module, file, line)).or_insert_with(|| {
            let paths = new.mapping_paths.len();
            // The reader puts a slash in front.
            let path = module.trim_start_matches('/').into();
            let mapping_id = self.modules.iid(path, &mut new.mapping_paths);
            if new.mapping_paths.len() > paths {
                new.mappings.push(Mapping { iid: mapping_id, path_string_ids: vec![mapping_id] });
            }
            new.frames.push(StackFrame {
                iid,
                function_name_id: self.functions.iid(function, &mut new.function_names),
                mapping_id,
                // The reader takes the frames of one function and address for one.
                rel_pc: iid,
                source_path_iid: file.map(|file| self.files.iid(file, &mut new.source_paths)),
                line_number: line,
            });
            iid
        })
    }
}
