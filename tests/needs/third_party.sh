# A real project's source package, to put a bug into.
if [ ! -e "$tools/toolz-1.2.0.tar.gz" ]; then
    say "downloading the source of toolz"
    "$uv" tool run --quiet pip download --quiet --no-deps --no-binary toolz --dest "$tools" toolz==1.2.0
fi
