/* Search through the approximate index. */
#pragma once

#include "query/prospects.h"

/* Takes out the rows that the index has, unless an exact search of them would be as fast. */
mt_code mt_hunt_approximate(mt_hunt *hunt, mt_err *err);
