//! What the calls of CUDA and HIP do, by their names.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeviceCall {
    /// It queues work, and returns.
    Launch,
    /// It returns once some work is done, which may be its own.
    Wait,
}

impl DeviceCall {
    /// For the runtime's functions and the driver's. `None` for all that do neither.
    pub fn named(name: &str) -> Option<Self> {
        let own = ["cuda", "cu", "hip"].iter().find_map(|prefix| name.strip_prefix(prefix))?;
        own.starts_with(char::is_uppercase).then_some(())?;
        let blocks = ["Memcpy", "Free", "MemFree"].iter().any(|start| own.starts_with(start));
        let queues = ["Memcpy", "Memset"].iter().any(|start| own.starts_with(start));
        if own.contains("Synchronize") || blocks && !own.contains("Async") {
            Some(Self::Wait)
        } else {
            (queues || own.contains("Launch") && !own.contains("Host")).then_some(Self::Launch)
        }
    }
}

#[test]
fn launches_and_waits_are_told_apart() {
    let of = |names: &str| Vec::from_iter(names.split(' ').map(DeviceCall::named));
    let launches = "cudaLaunchKernel cuGraphLaunch_ptsz hipExtModuleLaunchKernel cuMemcpyDtoHAsync_v2 cuMemsetD8";
    assert_eq!(of(launches), [Some(DeviceCall::Launch); 5]);
    let waits = "cuCtxSynchronize cudaMemcpy hipMemcpyWithStream cuMemFree_v2";
    assert_eq!(of(waits), [Some(DeviceCall::Wait); 4]);
    assert_eq!(of("cudaFreeAsync cuLaunchHostFunc cuInit customLaunch"), [None; 4]);
}
