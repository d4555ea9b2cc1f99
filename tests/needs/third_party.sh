# A real project's source package, to put a bug into; and a Python that any user can run, to install Longrein in.
system_packages /usr/bin/python3:python3
if [ ! -e "$tools/toolz-1.0.0.tar.gz" ]; then
    say "downloading the source of toolz"
    "$uv" tool run --quiet pip download --quiet --no-deps --no-binary toolz --dest "$tools" toolz==1.0.0
fi
