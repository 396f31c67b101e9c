#!/bin/bash
# Interrupts the motorcycle example in its second fit, resumes it, and compares with a run that was left alone.
# Arguments: the program, and a folder.
set -eu
program=$1 out=$2
rm -rf "$out"
"$program" --out "$out/straight" > /dev/null
"$program" --out "$out/resumed" > /dev/null &
until [ -e "$out/resumed/checkpoint-2.safetensors" ]; do kill -0 $!; sleep 0.02; done
kill -INT $!
status=0
wait $! || status=$?
[ $status = 130 ]
"$program" --out "$out/resumed" --resume > /dev/null
diff <(grep -v seconds "$out/straight/metrics.json") <(grep -v seconds "$out/resumed/metrics.json")
[ ! -e "$out/resumed/checkpoint-1.safetensors" ]
