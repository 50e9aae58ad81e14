"""Reports of a judged run. They show a judgement, and never make one."""
