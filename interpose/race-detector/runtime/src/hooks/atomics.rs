//! Atomic operations, which the compiler leaves to the detector to carry out.
//!
//! A release is noted before the operation and an acquire after it, so that no thread can see a
//! value without the past that goes with it.

use std::arch::asm;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use super::call::{Call, W, hooks, with_caller};
use crate::access;
use crate::history::{ATOMIC, READ, WRITE};
use crate::order::objects;
use crate::thread::{self, with_strand};

/// Until the first fence, relaxed operations order nothing and need no lookup.
static ANY_FENCE: AtomicBool = AtomicBool::new(false);

/// C's `memory_order`. Higher bits are hints.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Order(u32);

impl Order {
    const SEQUENTIAL: Self = Self(5);

    fn acquires(self) -> bool {
        matches!(self.0 & 7, 1 | 2 | 4 | 5)
    }

    fn releases(self) -> bool {
        matches!(self.0 & 7, 3..=5)
    }
}

fn before_store(address: usize, bytes: usize, order: Order, caller: usize) {
    access::check(address, bytes, ATOMIC | WRITE, caller);
    if order.releases() {
        thread::release(address);
    } else if ANY_FENCE.load(Relaxed) {
        with_strand(|strand| {
            strand.fenced.as_ref().map(|fenced| objects::with(address, |past| past.merge(fenced)))
        });
    }
}

fn after_load(address: usize, order: Order) {
    if order.acquires() {
        thread::acquire(address);
    } else if ANY_FENCE.load(Relaxed) {
        with_strand(|strand| objects::if_known(address, |past| strand.glimpsed.merge(past)));
    }
}

fn updating<T>(
    address: usize,
    bytes: usize,
    order: Order,
    caller: usize,
    work: impl FnOnce() -> T,
) -> T {
    // The update itself comes after what it acquires.
    if order.acquires() {
        thread::acquire(address);
    }
    before_store(address, bytes, order, caller);
    let result = work();
    after_load(address, order);
    result
}

fn note_fence(order: Order) {
    ANY_FENCE.store(true, Relaxed);
    with_strand(|strand| {
        if order.acquires() {
            strand.label.receive(&strand.glimpsed);
        }
        if order.releases() {
            strand.label.send(strand.fenced.get_or_insert_default());
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_atomic_thread_fence(order: Order) {
    note_fence(order);
    fence(SeqCst);
}

#[unsafe(no_mangle)]
extern "C" fn __tsan_atomic_signal_fence() {}

fn flush(call: Call) -> W {
    note_fence(Order::SEQUENTIAL);
    call.forward()
}

hooks! { "":
    __kmpc_flush => flush;
}

/// The little that is needed of a 128-bit atomic, which Rust lacks.
#[repr(C, align(16))]
struct AtomicU128(std::cell::UnsafeCell<u128>);

impl AtomicU128 {
    fn compare_exchange<O>(&self, expected: u128, new: u128, _: O, _: O) -> Result<u128, u128> {
        let (mut low, mut high) = (expected as u64, (expected >> 64) as u64);
        // SAFETY: the variable is aligned, and `rbx`, which the compiler reserves, is put back.
        unsafe {
            asm!("xchg rsi, rbx", "lock cmpxchg16b [rdi]", "mov rbx, rsi", in("rdi") self.0.get(),
                inout("rsi") new as u64 => _, in("rcx") (new >> 64) as u64, inout("rax") low, inout("rdx") high);
        }
        let found = u128::from(high) << 64 | u128::from(low);
        if found == expected { Ok(found) } else { Err(found) }
    }

    fn load<O: Copy>(&self, order: O) -> u128 {
        self.compare_exchange(0, 0, order, order).unwrap_or_else(|found| found)
    }
}

macro_rules! width {
    ($module:ident, $bits:literal, $atomic:ty, $value:ty, $after_value:literal, $after_exchange:literal) => {
        mod $module {
            use super::*;

            const BYTES: usize = $bits / 8;

            fn address(variable: &$atomic) -> usize {
                std::ptr::from_ref(variable) as usize
            }

            extern "C" fn load(variable: &$atomic, order: Order, caller: usize) -> $value {
                let value = variable.load(SeqCst);
                after_load(address(variable), order);
                access::check(address(variable), BYTES, ATOMIC | READ, caller);
                value
            }

            fn replace(variable: &$atomic, change: impl Fn($value) -> $value) -> $value {
                let mut old = variable.load(SeqCst);
                while let Err(found) = variable.compare_exchange(old, change(old), SeqCst, SeqCst) {
                    old = found;
                }
                old
            }

            extern "C" fn store(variable: &$atomic, value: $value, order: Order, caller: usize) {
                before_store(address(variable), BYTES, order, caller);
                replace(variable, |_| value);
            }

            extern "C" fn update<const OPERATION: char>(
                variable: &$atomic,
                operand: $value,
                order: Order,
                caller: usize,
            ) -> $value {
                let change = |old: $value| match OPERATION {
                    '+' => old.wrapping_add(operand),
                    '-' => old.wrapping_sub(operand),
                    '&' => old & operand,
                    '|' => old | operand,
                    '^' => old ^ operand,
                    '!' => !(old & operand),
                    _ => operand,
                };
                updating(address(variable), BYTES, order, caller, || replace(variable, change))
            }

            extern "C" fn exchange_if(
                variable: &$atomic,
                expected: &mut $value,
                new: $value,
                order: Order,
                caller: usize,
            ) -> i32 {
                let exchange = || variable.compare_exchange(*expected, new, SeqCst, SeqCst);
                let outcome = updating(address(variable), BYTES, order, caller, exchange);
                outcome.map_err(|found| *expected = found).is_ok().into()
            }

            with_caller! { concat!("__tsan_atomic", $bits), "rdx": "_load" => load; }
            with_caller! { concat!("__tsan_atomic", $bits), $after_value:
                "_store" => store;
                "_exchange" => update::<'='>;
                "_fetch_add" => update::<'+'>;
                "_fetch_sub" => update::<'-'>;
                "_fetch_and" => update::<'&'>;
                "_fetch_or" => update::<'|'>;
                "_fetch_xor" => update::<'^'>;
                "_fetch_nand" => update::<'!'>;
            }
            // The caller takes the place of the order for a failure, which is never the stronger one.
            with_caller! { concat!("__tsan_atomic", $bits), $after_exchange:
                "_compare_exchange_strong" "_compare_exchange_weak" => exchange_if;
            }

            pub extern "C" fn exchange_value(
                variable: &$atomic,
                mut expected: $value,
                new: $value,
                order: Order,
                caller: usize,
            ) -> $value {
                exchange_if(variable, &mut expected, new, order, caller);
                expected
            }
        }
    };
}

width!(byte, 8, AtomicU8, u8, "rcx", "r8");
width!(short, 16, AtomicU16, u16, "rcx", "r8");
width!(int, 32, AtomicU32, u32, "rcx", "r8");
width!(long, 64, AtomicU64, u64, "rcx", "r8");
width!(double_long, 128, AtomicU128, u128, "r8", "r9");

with_caller! { "__tsan_atomic", "r8":
    "8_compare_exchange_val" => byte::exchange_value;
    "16_compare_exchange_val" => short::exchange_value;
    "32_compare_exchange_val" => int::exchange_value;
    "64_compare_exchange_val" => long::exchange_value;
}

/// No register is left for the caller, so this access has no site.
#[unsafe(no_mangle)]
extern "C" fn __tsan_atomic128_compare_exchange_val(
    variable: &AtomicU128,
    expected: u128,
    new: u128,
    order: Order,
) -> u128 {
    double_long::exchange_value(variable, expected, new, order, 0)
}
