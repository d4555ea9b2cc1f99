"""Many machines on one store. The store admits and fences; Temporal places sessions and notices dead workers."""
