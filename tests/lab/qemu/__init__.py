"""One node in a virtual machine, for cgroup v2 and for the faults that need a kernel of its own."""
