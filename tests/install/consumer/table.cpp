// Uses an optional component, whose own dependency the consumer never finds. usage: table motor.csv
#include <credence/tables/read_table.h>

int main(int argc, char** argv) { return argc == 2 && credence::read_table(argv[1]).matrix({0}).size(0) > 0 ? 0 : 1; }
