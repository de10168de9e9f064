"""Print the aarch64 assembly of the kernel that measures distances. Run it with NUMBA_CPU_NAME=generic."""

import llvmlite.binding as llvm
import numba

from tests.warping.problems import random_pair
from warpcore.kernels.distances import Metric
from warpcore.kernels.volume import cost_row, volume


@numba.njit(_nrt=False, no_cfunc_wrapper=True)  # not cached, since a cache keeps no LLVM code
def first_row(costs):
    cost_row(costs, 0)


if __name__ == "__main__":
    first_row(volume(*random_pair(0, (5, 64), (5, 64)).pixels, Metric(2, 1000, euclidean=False)))
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    module = llvm.parse_assembly(first_row.inspect_llvm(first_row.signatures[0]))
    module.triple = "aarch64-unknown-linux-gnu"
    machine = llvm.Target.from_triple(module.triple).create_target_machine(opt=3)
    module.data_layout = str(machine.target_data)
    print(machine.emit_assembly(module))
