// Command peers is the other side of hostprof's system tests. It is built on the official decoders,
// and shares no code with hostprof.
package main

import (
	"flag"
	"log"
	"os"

	"github.com/google/pprof/driver"
)

var commands = map[string]func() error{
	"backend":      serveBackend,
	"certificates": makeCertificates,
	"collector":    serveCollector,
	"otlp":         readOTLPFile,
	"pprof":        func() error { return driver.PProf(&driver.Options{}) },
	"proxy":        serveProxy,
}

func main() {
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		log.Fatal("usage: peers backend|certificates|collector|otlp|pprof|proxy [OPTION...]")
	}
	command := commands[os.Args[1]]
	os.Args = os.Args[1:]
	flag.CommandLine = flag.NewFlagSet(os.Args[0], flag.ExitOnError)
	if err := command(); err != nil {
		log.Fatal(err)
	}
}
