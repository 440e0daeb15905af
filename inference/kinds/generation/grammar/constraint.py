from inference.engine.text.constraint import CPU_SECONDS as CPU_SECONDS
from inference.engine.text.constraint import Compiled as Compiled
from inference.engine.text.constraint import Constraint as Constraint
