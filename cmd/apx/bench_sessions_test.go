package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BenchmarkSessions takes the CPU time of each command once its index is there, and of the two builds of that.
func BenchmarkSessions(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			u := newUser(b)
			u.writeRecords("default", count, 100*24*time.Hour)
			var newest record
			u.check(json.Unmarshal([]byte(u.apx("run", "--runtime", "echo", "--json", "The newest.")), &newest))
			run := func(command string) time.Duration {
				before := childrensCPU(b)
				u.apx(strings.Split(strings.NewReplacer("ID", newest.ID, "PREFIX", newest.ID[:8]).Replace(command), ",")...)
				return childrensCPU(b) - before
			}
			timeEach := func(prefix string, commands ...string) {
				for _, command := range commands {
					run(command)
					b.Run(prefix+command, func(b *testing.B) {
						var times []time.Duration
						for b.Loop() {
							times = append(times, run(command))
						}
						reportMedian(b, times)
					})
				}
			}
			timeBuild := func(name, command string) {
				took := run(command)
				b.Run(name, func(b *testing.B) { reportMedian(b, []time.Duration{took}) })
			}
			timeEach("no index/", "session,list")
			timeBuild("first filter", "session,list,--status,running")
			timeBuild("first search", "session,list,--grep,absent")
			timeBuild("first usage", "usage")
			timeEach("",
				"session,get,ID", "session,get,PREFIX", "session,list",
				"session,list,--status,running", "session,list,--status,failed,--runtime,codex", "session,list,--since,60d,--until,50d",
				"session,list,--file,part77.go", "session,list,--label,ticket=77",
				"session,list,--grep,absent", "session,list,--grep,NUMBER", "session,list,--grep,number 7777",
				"usage", "usage,--by,label,--since,30d", "session,prune,--older-than,200d")
			index, err := os.Stat(u.path(".apx/cache/index/records-4.db"))
			u.check(err)
			b.Logf("the index has %d MB", index.Size()/1e6)
		})
	}
}

// childrensCPU is the time that all the programs which have ended so far have spent on a processor.
func childrensCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
