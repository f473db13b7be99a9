//! Steps from a frame to its caller's. The rule for a return address is read from `.eh_frame`
//! once; applying it then takes a few instructions.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext,
    UnwindSection,
};

use crate::elf::Object;
use crate::frame::Registers;
use crate::os::Stack;
use crate::processor::{DWARF_FP, DWARF_RETURN_ADDRESS, DWARF_SP};

/// Lets exceptions pass the tracer's frames in a program that was linked with `-static-libgcc`. Its
/// unwinder hands them to the shared one, which aborts unless it has unwound something itself.
#[allow(unsafe_code)]
pub fn prepare_for_exceptions() {
    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: extern "C" fn(usize, usize) -> i32, data: usize) -> i32;
    }
    extern "C" fn stop(_context: usize, _data: usize) -> i32 {
        const END_OF_STACK: i32 = 5;
        END_OF_STACK
    }
    // SAFETY: the callback reads nothing.
    unsafe { _Unwind_Backtrace(stop, 0) };
}

/// Where the caller's stack pointer is.
#[derive(Clone, Copy)]
enum Base {
    Sp(i32),
    Fp(i32),
    /// Stored at this offset from the frame pointer, in a function that realigns its stack.
    AtFp(i32),
}

#[derive(Clone, Copy)]
pub struct Rule {
    base: Base,
    /// Offsets from the caller's stack pointer.
    return_address: i32,
    saved_fp: Option<i32>,
}

impl Rule {
    /// The rule at `return_address`, and the start of the function that holds it.
    pub fn find(object: &Object, return_address: usize) -> Option<(Option<Self>, usize)> {
        let index = object.unwind_index()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index as u64);
        let index =
            EhFrameHdr::new(object.bytes_from(index)?, NativeEndian).parse(&bases, 8).ok()?;
        let start = index.eh_frame_ptr().direct().ok()?;
        let section = EhFrame::new(object.bytes_from(start as usize)?, NativeEndian);
        let bases = bases.set_eh_frame(start);
        // The call may be the function's last instruction.
        let inside = return_address as u64 - 1;
        let table = index.table()?;
        let entry =
            table.fde_for_address(&section, &bases, inside, EhFrame::cie_from_offset).ok()?;
        let mut context = Box::new(UnwindContext::new());
        let row = entry.unwind_info_for_address(&section, &bases, &mut context, inside).ok()?;
        let saved = |register| match row.register(register) {
            Some(RegisterRule::Offset(offset)) => i32::try_from(offset).ok(),
            _ => None,
        };
        let base = match *row.cfa() {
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
        let rule = || Some(Self { base: base?, return_address: return_address?, saved_fp });
        Some((rule(), entry.initial_address() as usize))
    }

    #[inline]
    pub fn caller(self, of: Registers, stack: &Stack) -> Option<Registers> {
        let at = |base: usize, offset: i32| base.wrapping_add_signed(offset as isize);
        let read = |address| stack.read(address, of.sp);
        let sp = match self.base {
            Base::Sp(offset) => at(of.sp, offset),
            Base::Fp(offset) => at(of.fp, offset),
            Base::AtFp(offset) => read(at(of.fp, offset))?,
        };
        let fp = match (self.base, self.saved_fp) {
            (Base::AtFp(_), _) => read(of.fp)?,
            (_, Some(offset)) => read(at(sp, offset))?,
            (_, None) => of.fp,
        };
        Some(Registers { pc: read(at(sp, self.return_address))?, sp, fp })
            .filter(|caller| caller.sp > of.sp && caller.pc != 0)
    }
}
