//! Every shell command in the README and the manual.

use std::fs;

use rankscope_tests::{Sandbox, project_dir};

/// What the examples take for granted. `srun` is `mpirun`, and the viewer gets a terminal and a `q`.
const SETTING: &str = r#"set -e; mkdir bin given; cd given
printf '#!/bin/sh\nexec mpirun.openmpi "$@"\n' > ../bin/mpirun
printf '#!/bin/sh\nexec mpirun.openmpi -n 2 "$@"\n' > ../bin/srun
ln -s "$(command -v mpicc.openmpi)" ../bin/mpicc
cat > ../bin/rankscope <<END
#!/bin/sh
[ "\$1" = view ] || exec $(command -v rankscope) "\$@"
{ sleep 0.3; echo q; } | TERM=xterm script -qec "stty cols 100 rows 30; $(command -v rankscope) \$*" /dev/null
END
chmod +x ../bin/mpirun ../bin/srun ../bin/rankscope; PATH=$PWD/../bin:$PATH
cp $PROGRAMS/halo.c $PROJECT/include/rankscope.h .; mpicc -g -o app halo.c; echo 'all: halo' > Makefile
for ranks in 2 4 8; do rankscope record -o on-$ranks -- mpirun -n $ranks ./app; done
mpirun -n 2 rankscope-workloads pingpong --max-bytes 64K --json > pingpong.json
for name in trace before after lammps stencil; do cp -r on-4 $name; done
rankscope export on-8 --to paraver -o run.prv; gzip -k run.prv; rankscope export on-4 --to otf2 -o scorep-run
printf 'cores_per_node = 2\n' > target.toml; printf 'nodes = 16\n[topology]\nkind = "torus"\ndimensions = [4, 4]\n' > torus.toml
seq 100 > keys.txt; for job in $(seq 50); do echo $job $job 0 90 8 -1 -1 8 99 -1 1 1 1 1 1 1 -1 -1; done | gzip > jobs.swf.gz
for ranks in 256 512 1024; do
    { echo ranks,bytes,time_us; for power in $(seq 0 20); do echo $ranks,$((1 << power)),$((ranks + (1 << power) / 99)); done; } > allreduce-$ranks.out
done
cut -d, -f2- allreduce-256.out > osu_latency.out"#;

/// The code blocks of one language on a page.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(project_dir().join(page)).unwrap();
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|it| it.split("```").next().unwrap().to_owned())
        .collect()
}

#[test]
fn every_command_in_the_manual_runs() {
    let sandbox = Sandbox::default();
    sandbox.run(SETTING);
    let names = fs::read_dir(project_dir().join("docs")).unwrap().map(|it| it.unwrap().file_name());
    let pages = names.map(|it| format!("docs/{}", it.display())).filter(|it| it.ends_with(".md"));
    let mut commands = 0;
    for page in pages.chain(["README.md".to_owned()]) {
        sandbox.run("rm -rf page; cp -r given page");
        // The scripts are what runs this test.
        for line in blocks(&page, "sh").concat().lines().filter(|it| !it.starts_with("scripts/")) {
            let clearing = if line.contains("-o trace") { "rm -r trace" } else { "" };
            sandbox.run(&format!("PATH=$PWD/bin:$PATH; cd page; {clearing}\n{line}"));
            commands += 1;
        }
    }
    assert!(commands > 50);
}
