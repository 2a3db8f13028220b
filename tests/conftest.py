import os

from placer.garbage import collect_seldom
from placer.setbacks import STRICT

collect_seldom()
# A solve survives its own faults, which must not hide them here. Child processes inherit this.
os.environ[STRICT] = "1"
