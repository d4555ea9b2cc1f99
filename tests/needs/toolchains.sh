# The tools that the box and workspace tests run, as a user's project would.
system_packages curl:curl git-lfs:git-lfs node:nodejs npm:npm make:make setpriv:util-linux
