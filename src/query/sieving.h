/* Exact search over sketches. */
#pragma once

#include "query/prospects.h"

/* Takes out the rows that have a sketch, except where it rules too little out. */
mt_code mt_hunt_sieve(mt_hunt *hunt, mt_err *err);
