# shellcheck shell=sh
# Prices are in cents.

# total PRICE COUNT
total() { echo $(($1 + $2)); }
