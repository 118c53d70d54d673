"""Time the vessels alone, growing and carrying flow throughout lattices of several sizes.

python benchmarks/vessels.py [SIDE]...
"""

import sys
import time

import tissue

WITHOUT_TISSUE = {
    "policy.kind": "rules",
    "initial.regions": False,
    "fields.vegf": {"initial": "5 pM", "decay": "0 /s", "vessel": False},
    "types.tip.uptake": False,
    "types.stalk.uptake": False,
}
DENSITY = 120  # mm/mm³, at which a run ends

if __name__ == "__main__":
    print("| Lattice | Nodes | Ticks | Last 10 ticks (ms a tick) | µs a node |\n" + "|---" * 5 + "|")
    for side in map(int, sys.argv[1:] or (40, 100, 200)):
        model = tissue.build("vascular_tumor", seed=1, set=WITHOUT_TISSUE | {"lattice.shape": [side] * 3})
        steps = {
            each.name: each.run for each in model.processes if each.name in ("vessels", "sense", "decide")
        }
        seconds = []
        while model.vessels.edges["length_um"].sum() * 1e6 < DENSITY * (20 * side) ** 3:
            model.tick += 1
            begun = time.process_time()
            steps["vessels"]()
            seconds.append(time.process_time() - begun)
            steps["sense"]()
            steps["decide"]()
        nodes, each = len(model.vessels.nodes), sum(seconds[-10:]) / 10
        print(f"| {side}³ | {nodes:,} | {model.tick} | {1e3 * each:.1f} | {1e6 * each / nodes:.2f} |")
