"""Trains for 7 steps and knows nothing of profilers, unless told to. The arguments name what is planted."""

import os
import subprocess
import sys
import time

import torch
from torch.distributed import destroy_process_group, init_process_group
from torch.utils.data import DataLoader, Dataset

STEPS = 7
DELAY = 0.1
PLANTED = sys.argv[1:]


class Samples(Dataset):
    def __len__(self) -> int:
        return STEPS

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(DELAY if "slow-loader" in PLANTED else 0)
        return torch.ones(32) * index


def train() -> None:
    rank = int(os.environ.get("RANK", "-1"))
    model = torch.nn.Linear(32, 8)
    if rank >= 0:
        init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
    if "helper" in PLANTED and rank <= 0:
        helper = "import torch; torch.optim.SGD([torch.ones(3).cos()], lr=1).step()"
        subprocess.run([sys.executable, "-c", helper], check=True)
    weight, bias = model.parameters()
    optimizers = [torch.optim.SGD([bias], lr=0.01), torch.optim.Adam([weight])]
    for batch in DataLoader(Samples(), num_workers=1):
        loss = model(batch).sum()
        if "slow-rank" in PLANTED and rank == 1:
            with torch.profiler.record_function("dawdle"):
                time.sleep(DELAY)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
    if rank >= 0:
        destroy_process_group()


if "own-profiler" in PLANTED:
    with torch.profiler.profile() as profiler:
        train()
    profiler.export_chrome_trace("own.json")
else:
    train()
print("done", os.environ.get("CUSTOMIZED"), flush=True)
if "wait" in PLANTED:
    time.sleep(600)
sys.exit(42 if "fail" in PLANTED else 0)
