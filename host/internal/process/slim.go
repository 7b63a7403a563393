package process

import "time"

// SlimSoon is for a process that may wait for hours. Once its start is over, it gives up the pages of its program that the start has touched.
// Those stay in the system's cache, which can now drop them first, and each that is needed again comes back by itself.
func SlimSoon() { time.AfterFunc(2*time.Second, releaseProgramPages) }
