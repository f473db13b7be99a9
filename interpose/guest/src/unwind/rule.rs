//! Steps from a frame to its caller's. The rule for an address is read from `.eh_frame` once;
//! applying it then takes a few instructions.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext,
    UnwindSection,
};

use crate::elf::Object;
use crate::frame::Registers;
use crate::processor::{
    CODE_ADDRESS_BITS, CONTEXT_ABOVE_HANDLER, CONTEXT_REGISTERS, DWARF_FP, DWARF_RETURN_ADDRESS,
    DWARF_SP,
};

/// Where the caller's stack pointer is.
#[derive(Clone, Copy)]
enum Base {
    Sp(i32),
    Fp(i32),
    /// Stored at this offset from the frame pointer, in a function that realigns its stack.
    AtFp(i32),
    /// In the context of the code that a signal interrupted.
    Signal,
}

#[derive(Clone, Copy)]
pub struct Rule {
    base: Base,
    /// Offsets from the caller's stack pointer. Without one, the value is still in its register.
    return_address: Option<i32>,
    saved_fp: Option<i32>,
}

/// What `.eh_frame` says of an instruction.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    /// `None` if it needs other registers than we follow.
    pub rule: Option<Rule>,
    /// 0 if unknown.
    pub function_start: usize,
    /// The function has no caller: it starts the process or a thread.
    pub is_root: bool,
}

/// What a word that a rule reads from the stack is for.
#[derive(PartialEq)]
pub(super) enum Saved {
    FramePointer,
    Other,
}

impl Layout {
    /// For a frame that has made a call, `address` must lie in that call, which may be the
    /// function's last instruction.
    pub fn at(object: &Object, address: usize) -> Option<Self> {
        let index = object.unwind_index()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index as u64);
        let index =
            EhFrameHdr::new(object.bytes_from(index)?, NativeEndian).parse(&bases, 8).ok()?;
        let start = index.eh_frame_ptr().direct().ok()?;
        let section = EhFrame::new(object.bytes_from(start as usize)?, NativeEndian);
        let bases = bases.set_eh_frame(start);
        let (table, inside) = (index.table()?, address as u64);
        let entry =
            table.fde_for_address(&section, &bases, inside, EhFrame::cie_from_offset).ok()?;
        let mut context = UnwindContext::<_, InPlace>::new_in();
        let row = entry.unwind_info_for_address(&section, &bases, &mut context, inside).ok()?;
        let saved = |register| match row.register(register) {
            Some(RegisterRule::Offset(offset)) => i32::try_from(offset).ok(),
            _ => None,
        };
        let base = match *row.cfa() {
            _ if entry.is_signal_trampoline() => Some(Base::Signal),
            CfaRule::RegisterAndOffset { register, offset } => match register {
                DWARF_SP => offset.try_into().ok().map(Base::Sp),
                DWARF_FP => offset.try_into().ok().map(Base::Fp),
                _ => None,
            },
            CfaRule::Expression(expression) => match *expression.get(&section).ok()?.0.slice() {
                // GCC's only form: the frame pointer plus a small negative offset, dereferenced.
                [base, offset @ 0x40..0x80, operation]
                    if base == gimli::DW_OP_breg0.0 + DWARF_FP.0 as u8
                        && operation == gimli::DW_OP_deref.0 =>
                {
                    Some(Base::AtFp(i32::from(offset) - 0x80))
                }
                _ => None,
            },
        };
        let (return_address, saved_fp) = (saved(DWARF_RETURN_ADDRESS), saved(DWARF_FP));
        Some(Self {
            rule: base.map(|base| Rule { base, return_address, saved_fp }),
            function_start: entry.initial_address() as usize,
            is_root: matches!(row.register(DWARF_RETURN_ADDRESS), Some(RegisterRule::Undefined)),
        })
    }
}

/// Spares each look-up the heap, and so its lock.
struct InPlace;

impl gimli::UnwindContextStorage<usize> for InPlace {
    type Rules = [(gimli::Register, RegisterRule<usize>); 48];
    type Stack = [gimli::UnwindTableRow<usize, Self>; 4];
}

fn at(base: usize, offset: i32) -> usize {
    base.wrapping_add_signed(offset as isize)
}

impl Rule {
    pub(super) fn needs_frame_pointer(self) -> bool {
        matches!(self.base, Base::Fp(_) | Base::AtFp(_))
    }

    pub fn leaves_signal_handler(self) -> bool {
        matches!(self.base, Base::Signal)
    }

    /// `link` is the register for the return address, or 0 where there is none or it is unknown.
    #[inline]
    pub(super) fn caller(
        self,
        of: Registers,
        link: usize,
        mut read: impl FnMut(usize, Saved) -> Option<usize>,
    ) -> Option<Registers> {
        let sp = match self.base {
            Base::Sp(offset) => at(of.sp, offset),
            Base::Fp(offset) => at(of.fp, offset),
            Base::AtFp(offset) => read(at(of.fp, offset), Saved::Other)?,
            Base::Signal => {
                let context = of.sp + CONTEXT_ABOVE_HANDLER;
                let [pc, sp, fp] = CONTEXT_REGISTERS.map(|at| read(context + at, Saved::Other));
                return Some(Registers { pc: pc?, sp: sp?, fp: fp? });
            }
        };
        let fp = match (self.base, self.saved_fp) {
            (Base::AtFp(_), _) => read(of.fp, Saved::FramePointer)?,
            (_, Some(offset)) => read(at(sp, offset), Saved::FramePointer)?,
            (_, None) => of.fp,
        };
        let pc = match self.return_address {
            Some(offset) => read(at(sp, offset), Saved::Other).filter(|_| sp > of.sp)?,
            None => link,
        };
        Some(Registers { pc: pc & CODE_ADDRESS_BITS, sp, fp }).filter(|caller| caller.pc != 0)
    }

    /// The caller's stack pointer, and where its frame pointer is saved, if the return address
    /// lies in this `slot`.
    pub(super) fn around(rule: Option<Self>, slot: usize) -> (usize, Option<usize>) {
        let sp = at(slot, -rule.and_then(|rule| rule.return_address).unwrap_or(-8));
        (sp, rule.and_then(|rule| rule.saved_fp).map(|offset| at(sp, offset)))
    }
}
