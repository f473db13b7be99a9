"""Writes files below data/ through Python's own streams and through HDF5."""

import shutil
import subprocess

import h5py
from mpi4py import MPI

with open("data/text", "w") as out:
    for number in range(20000):
        print(number, file=out)
        if number == 100:
            subprocess.run("true", check=True)
MPI.COMM_WORLD.Barrier()
shutil.copyfile("data/text", "data/copy")
with h5py.File("data/fields.h5", "w") as fields:
    for step in range(5):
        fields[f"step{step}"] = range(30000)
