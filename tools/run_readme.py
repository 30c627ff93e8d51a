"""Run the Python examples of a README: python tools/run_readme.py README.md"""

import re
import sys
from pathlib import Path

examples = re.findall(r"```python\n(.*?)```", Path(sys.argv[1]).read_text("utf-8"), re.DOTALL)
if not examples:
    sys.exit(f"{sys.argv[1]} has no example.")
exec("\n".join(examples), {})
