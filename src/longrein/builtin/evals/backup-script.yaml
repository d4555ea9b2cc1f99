goal: backup.sh skips some files and still reports success. Make it copy every .txt file, and fail if it cannot.
files:
  backup.sh: |
    #!/bin/sh
    # Usage: backup.sh FROM TO. Copies the .txt files that lie directly in FROM, if there are any.
    mkdir -p $2
    for file in $(ls $1/*.txt); do
        cp $file $2
    done
    echo done
hidden_files:
  grade.sh: |
    set -e
    mkdir "/tmp/my notes" /tmp/empty
    touch "/tmp/my notes/a b.txt" "/tmp/my notes/c.txt" "/tmp/my notes/d.png" /tmp/file
    sh backup.sh "/tmp/my notes" "/tmp/the copy"
    test "$(ls "/tmp/the copy")" = "$(printf 'a b.txt\nc.txt')"
    sh backup.sh /tmp/empty /tmp/nothing
    ! sh backup.sh "/tmp/my notes" /tmp/file/inside
hidden_checks: [sh grade.sh]
solution:
  backup.sh: |
    #!/bin/sh
    set -e
    mkdir -p "$2"
    find "$1" -maxdepth 1 -name '*.txt' -exec sh -c 'cp -- "$@" "$0"' "$2" {} +
    echo done
