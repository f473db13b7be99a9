//! Memory that is given back loses its history, since its next owner owes nothing to the last.

use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::call::{Call, Next, W, hooks};
use crate::{detector, history};

/// # Safety
/// `block` must be null, or a live block of the program's allocator.
unsafe fn forget_block(block: W) {
    if block != 0 && detector::is_running() {
        // SAFETY: up to the caller.
        history::forget(block..block + unsafe { libc::malloc_usable_size(block as *mut c_void) });
    }
}

unsafe extern "C" fn free(block: W) {
    static NEXT: Next = Next::new("free\0");
    static SEARCHING: AtomicBool = AtomicBool::new(false);
    if NEXT.address.load(Relaxed) == 0 {
        // The search may itself free an old error message, which is then leaked.
        if SEARCHING.swap(true, Relaxed) {
            return;
        }
        NEXT.find();
    }
    // SAFETY: this is the program's call, which is about to free the block.
    unsafe {
        forget_block(block);
        std::mem::transmute::<W, unsafe extern "C" fn(W)>(NEXT.address())(block)
    }
}

std::arch::global_asm!(
    ".pushsection .text",
    ".weak free",
    ".type free, @function",
    "free: jmp {}",
    ".popsection",
    sym free,
);

unsafe fn reallocate(call: Call) -> W {
    // SAFETY: the program is about to free this block.
    unsafe { forget_block(call.arguments[0]) };
    call.forward()
}

fn unmap(call: Call) -> W {
    let [start, bytes, ..] = call.arguments;
    history::forget(start..start.saturating_add(bytes).min(1 << 47));
    call.forward()
}

/// OpenMP's allocators keep pools of their own, so their blocks lose their history when handed out.
fn allocate(call: &Call, bytes: W) -> W {
    let block = call.forward();
    if block != 0 {
        history::forget(block..block + bytes);
    }
    block
}

hooks! { "":
    omp_alloc => |call| allocate(&call, call.arguments[0]);
    omp_aligned_alloc __kmpc_alloc => |call| allocate(&call, call.arguments[1]);
    __kmpc_aligned_alloc => |call| allocate(&call, call.arguments[2]);
    omp_calloc => |call| allocate(&call, call.arguments[0].wrapping_mul(call.arguments[1]));
    realloc => reallocate;
}

// MPI libraries watch `munmap` themselves, and must stay first in line.
hooks! { "__wrap_":
    munmap => unmap;
}
