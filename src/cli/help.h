#pragma once

#include <stdio.h>

#include "cli/arguments.h"

void mt_print_overview(FILE *out);
void mt_print_help(const mt_command *command);
