"""Every benchmark, one after another: python benchmarks"""

import subprocess
import sys
from pathlib import Path

for name in ("kernels", "scaling", "interfaces", "services"):
    print(f"\n{name}.py\n", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
