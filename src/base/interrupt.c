#include "base/interrupt.h"

_Thread_local mt_interrupt mt_thread_interrupt;
