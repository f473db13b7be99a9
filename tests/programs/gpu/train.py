"""Trains a small model. With a file's name, PyTorch's profiler records it there."""

import contextlib
import sys

import torch
from mpi4py import MPI

with torch.profiler.profile() if sys.argv[1:] else contextlib.nullcontext() as profiler:
    torch.manual_seed(1)
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(4096, 4096), torch.nn.GELU())]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(4096, 4096, device="cuda")
    for _ in range(30):
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        total = MPI.COMM_WORLD.allreduce(loss.item())
print(total)
if profiler:
    profiler.export_chrome_trace(sys.argv[1])
