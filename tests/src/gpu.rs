use crate::{Mpi, Sandbox};

/// Builds `./app` on a stand-in for CUDA, with the headers of NVIDIA's wheels for this version.
pub fn build_gpu_stand_in(sandbox: &Sandbox, version: u32) {
    let headers = if version == 12 { "-Icuda_cupti/include -Icuda_runtime/include" } else { "" };
    sandbox.run(&format!(
        "here=$PWD; cd $PROJECT/target/venv/lib/*/site-packages/nvidia
        gcc -O1 -shared -fPIC {headers} -Icu13/include -o $here/libcupti.so $PROGRAMS/gpu/stand_in.c
        gcc -shared -o $here/libcuda.so -x c /dev/null"
    ));
    sandbox.compile(
        &Mpi::OPEN_MPI,
        "gpu/steps.c",
        "-L. -Wl,-rpath,$PWD,--no-as-needed -lcuda -lcupti",
    );
}
