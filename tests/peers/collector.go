package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
)

func checkDictionary(d pprofile.ProfilesDictionary) error {
	if d.StringTable().At(0) != "" || !d.MappingTable().At(0).Equal(pprofile.NewMapping()) ||
		!d.LocationTable().At(0).Equal(pprofile.NewLocation()) ||
		!d.FunctionTable().At(0).Equal(pprofile.NewFunction()) ||
		!d.LinkTable().At(0).Equal(pprofile.NewLink()) ||
		!d.AttributeTable().At(0).Equal(pprofile.NewKeyValueAndUnit()) ||
		!d.StackTable().At(0).Equal(pprofile.NewStack()) {
		return errors.New("entry 0 of a table is not empty")
	}
	texts := d.StringTable().AsRaw()
	slices.Sort(texts)
	if len(slices.Compact(texts)) != d.StringTable().Len() {
		return errors.New("a string is in the table twice")
	}
	return nil
}

func attributesAt(d pprofile.ProfilesDictionary, indices pcommon.Int32Slice) map[string]string {
	labels := map[string]string{}
	for _, index := range indices.All() {
		attribute := d.AttributeTable().At(int(index))
		labels[d.StringTable().At(int(attribute.KeyStrindex()))] = attribute.Value().AsString()
	}
	if len(labels) != indices.Len() {
		panic("an attribute's key is repeated")
	}
	return labels
}

// The labels also get the leaf's own attributes and those of its mapping, under "leaf.".
func readOTLPSample(d pprofile.ProfilesDictionary, s pprofile.Sample) sample {
	read := sample{Labels: attributesAt(d, s.AttributeIndices()), Stack: []string{}}
	switch {
	case s.Values().Len() == 1:
		read.Value = s.Values().At(0)
	case s.Values().Len() == 0 && s.TimestampsUnixNano().Len() > 0:
		// As the profilers send them that the benchmarks compare: each timestamp counts once.
		read.Value = int64(s.TimestampsUnixNano().Len())
	default:
		panic("a sample has neither one value nor only timestamps")
	}
	for depth, index := range d.StackTable().At(int(s.StackIndex())).LocationIndices().All() {
		location := d.LocationTable().At(int(index))
		mapping := d.MappingTable().At(int(location.MappingIndex()))
		for _, line := range location.Lines().All() {
			function := d.FunctionTable().At(int(line.FunctionIndex()))
			read.Stack = append(read.Stack, d.StringTable().At(int(function.NameStrindex())))
		}
		for _, indices := range []pcommon.Int32Slice{location.AttributeIndices(), mapping.AttributeIndices()} {
			for key, value := range attributesAt(d, indices) {
				if depth == 0 {
					read.Labels["leaf."+key] = value
				}
			}
		}
	}
	slices.Reverse(read.Stack)
	return read
}

func readOTLP(data pprofile.Profiles) (profiles []profile, err error) {
	// The accessors panic on an index that is out of range.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("invalid profiles: %v", cause)
		}
	}()
	d := data.Dictionary()
	spell := func(t pprofile.ValueType) string {
		return d.StringTable().At(int(t.TypeStrindex())) + "/" + d.StringTable().At(int(t.UnitStrindex()))
	}
	for _, resource := range data.ResourceProfiles().All() {
		labels := map[string]string{}
		for key, value := range resource.Resource().Attributes().All() {
			labels[key] = value.AsString()
		}
		for _, scope := range resource.ScopeProfiles().All() {
			for _, p := range scope.Profiles().All() {
				read := profile{
					Type: spell(p.SampleType()), Period: spell(p.PeriodType()), Every: p.Period(),
					Start: int64(p.Time()), Duration: int64(p.DurationNano()), Labels: labels,
				}
				for _, s := range p.Samples().All() {
					read.Samples = append(read.Samples, readOTLPSample(d, s))
				}
				profiles = append(profiles, read)
			}
		}
	}
	return profiles, checkDictionary(d)
}

func readOTLPFile() error {
	content, err := os.ReadFile(os.Args[1])
	if err != nil {
		return err
	}
	data, err := (&pprofile.ProtoUnmarshaler{}).UnmarshalProfiles(content)
	if err != nil {
		return err
	}
	profiles, err := readOTLP(data)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(profiles)
}

// The Collector's HTTP side turns these back into the same HTTP status.
func grpcError(r *refusal, o orders) error {
	if r == nil {
		return nil
	}
	answer := status.New(map[int]codes.Code{
		http.StatusBadRequest:            codes.InvalidArgument,
		http.StatusUnauthorized:          codes.Unauthenticated,
		http.StatusRequestEntityTooLarge: codes.ResourceExhausted,
		http.StatusTooManyRequests:       codes.ResourceExhausted,
		http.StatusInternalServerError:   codes.Internal,
		http.StatusServiceUnavailable:    codes.Unavailable,
	}[r.status], r.message)
	if o.RetryAfter != 0 {
		delay := durationpb.New(time.Duration(o.RetryAfter) * time.Second)
		answer, _ = answer.WithDetails(&errdetails.RetryInfo{RetryDelay: delay})
	}
	return answer.Err()
}

func (s *server) consume(ctx context.Context, data pprofile.Profiles) error {
	o, headers, metadata := s.orders(), http.Header{}, client.FromContext(ctx).Metadata
	for name := range metadata.Keys() {
		headers[http.CanonicalHeaderKey(name)] = metadata.Get(name)
	}
	decode := func() ([]profile, error) { return readOTLP(data) }
	return grpcError(s.handle(ctx, o, entry{Headers: headers}, decode), o)
}

// The receiver does not tell which port it was given, so it gets one that was free just now.
func (s *server) protocolSettings() (map[string]any, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	settings := map[string]any{"endpoint": listener.Addr().String(), "include_metadata": true}
	if s.certificates != "" {
		files := map[string]any{
			"cert_file": filepath.Join(s.certificates, "server.crt"),
			"key_file":  filepath.Join(s.certificates, "server.key"),
		}
		if s.mutual {
			files["client_ca_file"] = filepath.Join(s.certificates, "ca.crt")
		}
		settings["tls"] = files
	}
	return settings, listener.Close()
}

func (s *server) startReceiver() error {
	overHTTP, httpErr := s.protocolSettings()
	overGRPC, grpcErr := s.protocolSettings()
	profiles, consumerErr := xconsumer.NewProfiles(s.consume)
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	wanted := map[string]any{"protocols": map[string]any{"http": overHTTP, "grpc": overGRPC}}
	configErr := confmap.NewFromStringMap(wanted).Unmarshal(config)
	if err := errors.Join(httpErr, grpcErr, consumerErr, configErr); err != nil {
		return err
	}
	settings := receiver.Settings{TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	if err := settings.ID.UnmarshalText([]byte("otlp")); err != nil {
		return err
	}
	otlp, err := factory.CreateProfiles(context.Background(), settings, config, profiles)
	if err == nil {
		err = otlp.Start(context.Background(), componenttest.NewNopHost())
	}
	if err == nil {
		fmt.Println(overHTTP["endpoint"], overGRPC["endpoint"])
	}
	return err
}

// serveCollector runs the Collector's own OTLP receiver, and prints its HTTP and gRPC addresses.
func serveCollector() error {
	s := serverFromFlags()
	err := s.startReceiver()
	for attempt := 0; err != nil && attempt < 3; attempt++ {
		err = s.startReceiver()
	}
	if err != nil {
		return err
	}
	select {}
}
