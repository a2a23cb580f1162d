# A workload of short processes: a build that starts sh, gcc, cc1 and as for each of FILES small sources.
# It leaves no file behind.
#
#   make -s -j2 -f many_files.mk FILES=200

units := $(addprefix unit,$(shell seq $(FILES)))

.PHONY: all $(units)
all: $(units)

$(units):
	echo 'int $@(FILE *in) { int sum = 0, c; while ((c = getc(in)) != EOF) sum += c; return sum; }' \
	    | gcc -O2 -g -include stdio.h -pipe -xc -c - -o /dev/null
