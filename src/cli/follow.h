/* Keeps mirrors at the newest sound snapshot under a prefix. */
#pragma once

#include "cli/arguments.h"

typedef struct mt_follower mt_follower;

/* Looks once, and then goes on in the background. It follows the mirrors of the command's sources,
 * which have those names, or without any every collection that is there. */
mt_code mt_follower_start(const mt_arguments *arguments, mt_engine *engine, mt_names names,
                          mt_follower **out, mt_err *err);

/* There is a collection, and each that it has seen has its mirror. */
bool mt_follower_serves_all(const mt_follower *follower);

/* The engine has been cancelled. Accepts NULL. */
void mt_follower_stop(mt_follower *follower);
