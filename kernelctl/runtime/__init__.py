"""Kernels as Python objects. Each module imports only those below it.

kernel, compiled     the objects that a user holds: `Kernel` and `CompiledKernel`
chain                warm calls, which go straight to native code
dispatch             chooses the variant for a call, and checks its arrays for aliasing
compilation          finds a variant in memory or in the cache, or compiles it
versions             a kernel's source, with a version for each state of its globals
variant              compiled code for one specialisation and one target
binding              turns a call's arguments into typed leaves and a specialisation
"""
