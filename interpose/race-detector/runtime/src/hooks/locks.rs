//! Locks of every kind: OpenMP's, critical sections, and those of POSIX and C++.

use super::call::{Call, W, hooks};
use crate::order::objects;
use crate::thread;

/// Stand in for the locks that GNU's runtime keeps to itself.
const UNNAMED_CRITICAL: usize = 1;
const ATOMIC_FALLBACK: usize = 2;

fn acquiring(call: &Call, lock: usize) -> W {
    let result = call.forward();
    thread::acquire(lock);
    result
}

fn releasing(call: &Call, lock: usize) -> W {
    thread::release(lock);
    call.forward()
}

fn acquire(call: Call) -> W {
    acquiring(&call, call.arguments[0])
}

fn release(call: Call) -> W {
    releasing(&call, call.arguments[0])
}

fn acquire_if(call: &Call, succeeded: fn(W) -> bool) -> W {
    let result = call.forward_int();
    if succeeded(result) {
        thread::acquire(call.arguments[0]);
    }
    result
}

fn forget(lock: usize) {
    thread::with(|_| objects::remove(lock));
}

fn destroy(call: Call) -> W {
    forget(call.arguments[0]);
    call.forward()
}

fn lock_mutex(call: Call) -> W {
    let result = acquire_if(&call, |code| code == 0);
    // From now on it is known as one of the program's own.
    thread::with(|_| objects::with(call.arguments[0], |_| {}));
    result
}

/// C++ waits inside its library, so these calls are taken from everywhere.
fn wait_for_condition(call: Call) -> W {
    let mutex = call.arguments[1];
    if thread::with(|_| objects::if_known(mutex, |_| {})).flatten().is_none() {
        return call.forward();
    }
    thread::release(mutex);
    acquiring(&call, mutex)
}

fn wait_at_barrier(call: Call) -> W {
    thread::release(call.arguments[0]);
    acquire(call)
}

/// The routine takes no argument, so the thread remembers what it stands for.
fn once(mut call: Call) -> W {
    thread_local!(static PENDING: std::cell::Cell<[W; 2]> = const { std::cell::Cell::new([0; 2]) });
    unsafe extern "C-unwind" fn run() {
        let [control, routine] = PENDING.get();
        // SAFETY: this is the routine that the program passed.
        unsafe { std::mem::transmute::<W, extern "C-unwind" fn()>(routine)() };
        thread::release(control);
    }
    PENDING.set([call.arguments[0], call.arguments[1]]);
    call.arguments[1] = run as *const () as W;
    acquire(call)
}

// Code that sees the thread sanitizer's macro, such as C++'s library, describes its own locks.
macro_rules! annotations {
    ($($($name:ident)+ => $meaning:expr;)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name(address: usize) {
            $meaning(address);
        }
    )+)*};
}

annotations! {
    __tsan_acquire __tsan_mutex_post_lock => thread::acquire;
    __tsan_release __tsan_mutex_pre_unlock => thread::release;
    __tsan_mutex_destroy => forget;
    __tsan_mutex_create __tsan_mutex_pre_lock __tsan_mutex_post_unlock __tsan_mutex_pre_signal
    __tsan_mutex_post_signal => |_| {};
}

hooks! { "":
    omp_set_lock omp_set_lock_ omp_set_nest_lock omp_set_nest_lock_ GOMP_critical_name_start => acquire;
    omp_unset_lock omp_unset_lock_ omp_unset_nest_lock omp_unset_nest_lock_ GOMP_critical_name_end => release;
    omp_test_lock omp_test_lock_ omp_test_nest_lock omp_test_nest_lock_ => |call| acquire_if(&call, |held| held != 0);
    omp_destroy_lock omp_destroy_lock_ omp_destroy_nest_lock omp_destroy_nest_lock_ => destroy;
    GOMP_critical_start => |call| acquiring(&call, UNNAMED_CRITICAL);
    GOMP_critical_end => |call| releasing(&call, UNNAMED_CRITICAL);
    GOMP_atomic_start => |call| acquiring(&call, ATOMIC_FALLBACK);
    GOMP_atomic_end => |call| releasing(&call, ATOMIC_FALLBACK);
    // The tool interface reports a release only when another thread may have the lock already.
    __kmpc_critical __kmpc_critical_with_hint => |call| acquiring(&call, call.arguments[2]);
    __kmpc_end_critical => |call| releasing(&call, call.arguments[2]);
    pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait cnd_wait cnd_timedwait => wait_for_condition;
}

hooks! { "__wrap_":
    pthread_mutex_lock pthread_mutex_trylock pthread_mutex_timedlock pthread_mutex_clocklock
    mtx_lock mtx_trylock mtx_timedlock => lock_mutex;
    pthread_rwlock_rdlock pthread_rwlock_tryrdlock pthread_rwlock_timedrdlock pthread_rwlock_clockrdlock
    pthread_rwlock_wrlock pthread_rwlock_trywrlock pthread_rwlock_timedwrlock pthread_rwlock_clockwrlock
    pthread_spin_lock pthread_spin_trylock sem_wait sem_trywait sem_timedwait => |call| acquire_if(&call, |code| code == 0);
    pthread_mutex_unlock pthread_rwlock_unlock pthread_spin_unlock mtx_unlock sem_post __cxa_guard_release => release;
    pthread_mutex_destroy pthread_rwlock_destroy => destroy;
    pthread_barrier_wait => wait_at_barrier;
    pthread_once => once;
    __cxa_guard_acquire => acquire;
}
