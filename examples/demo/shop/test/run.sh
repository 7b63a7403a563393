#!/bin/sh
# shellcheck source=/dev/null
. ./cart.sh

expect() { [ "$2" = "$3" ] || { echo "FAIL: $1 is $2, want $3"; exit 1; }; }

expect 'the total of one free item' "$(total 0 0)" 0
if command -v discounted >/dev/null; then
	expect '10% off 250' "$(discounted 250 10)" 225
fi
