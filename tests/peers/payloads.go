package main

// The payloads of the backends that take pprof, held to those backends' default limits.

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	pprof "github.com/google/pprof/profile"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	pyroscopeBurstBytes  = 2 << 20
	pyroscopeSamples     = 16000
	pyroscopeDepth       = 1000
	pyroscopeLabels      = 30
	pyroscopeValueLength = 2048
)

var labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]{0,999}$`)

// fields gives a message's length-delimited fields of one number; a malformed message panics.
func fields(message []byte, wanted protowire.Number) (found [][]byte) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			panic(protowire.ParseError(size))
		}
		if number == wanted && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			found = append(found, value)
		}
		message = message[size:]
	}
	return found
}

func field(message []byte, wanted protowire.Number) []byte {
	return bytes.Join(fields(message, wanted), nil)
}

func readSeriesLabels(message []byte) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range fields(message, 1) {
		name, value := string(field(pair, 1)), string(field(pair, 2))
		if _, repeated := labels[name]; repeated || !labelName.MatchString(name) || !utf8.ValidString(value) {
			return nil, fmt.Errorf("the label %q is repeated or invalid", name)
		}
		labels[name] = value
	}
	if labels["__name__"] == "" {
		return nil, errors.New("a series has no __name__")
	}
	return labels, nil
}

func readSample(s *pprof.Sample) (read sample, err error) {
	read = sample{Labels: map[string]string{}, Stack: []string{}}
	for key, values := range s.Label {
		if len(values) != 1 || !utf8.ValidString(key+" "+values[0]) {
			return read, fmt.Errorf("the sample label %q is repeated or invalid", key)
		}
		read.Labels[key] = values[0]
	}
	for _, location := range s.Location {
		for _, line := range location.Line {
			read.Stack = append(read.Stack, line.Function.Name)
		}
	}
	slices.Reverse(read.Stack)
	return read, nil
}

func columnsOf(p *pprof.Profile, labels map[string]string) (profiles []profile, err error) {
	for column, kind := range p.SampleType {
		read := profile{
			Type: kind.Type + "/" + kind.Unit, Period: p.PeriodType.Type + "/" + p.PeriodType.Unit,
			Every: p.Period, Start: p.TimeNanos, Duration: p.DurationNanos, Labels: labels,
			Samples: []sample{},
		}
		for _, s := range p.Sample {
			one, err := readSample(s)
			if err != nil {
				return nil, err
			}
			if one.Value = s.Value[column]; one.Value != 0 {
				read.Samples = append(read.Samples, one)
			}
		}
		profiles = append(profiles, read)
	}
	return profiles, nil
}

type seriesCheck func(p *pprof.Profile, labels map[string]string, size int) error

func readSeries(labelMessage, series []byte, check seriesCheck) ([]profile, error) {
	labels, err := readSeriesLabels(labelMessage)
	if err != nil {
		return nil, err
	}
	expander, err := gzip.NewReader(bytes.NewReader(field(field(series, 2), 1)))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(expander)
	if err != nil {
		return nil, err
	}
	p, err := pprof.ParseData(plain)
	if err == nil {
		err = check(p, labels, len(plain))
	}
	if err != nil {
		return nil, err
	}
	return columnsOf(p, labels)
}

func checkPyroscopeSample(s *pprof.Sample, series map[string]string) error {
	labels := maps.Clone(series)
	for key, values := range s.Label {
		labels[key] = values[0]
	}
	for name, value := range labels {
		if !labelName.MatchString(name) || len(value) > pyroscopeValueLength {
			return fmt.Errorf("the label %q is invalid or too long", name)
		}
	}
	if len(labels) > pyroscopeLabels || len(s.Location) > pyroscopeDepth || slices.Min(s.Value) < 0 {
		return errors.New("a sample has too many labels or frames, or is negative")
	}
	return nil
}

func checkPyroscope(p *pprof.Profile, labels map[string]string, size int) error {
	age := time.Since(time.Unix(0, p.TimeNanos))
	switch {
	case size > pyroscopeBurstBytes:
		return refusal{http.StatusTooManyRequests, "the profile is larger than the burst"}
	case len(p.Sample) > pyroscopeSamples:
		return errors.New("too many samples")
	case age > time.Hour || age < -10*time.Minute:
		return errors.New("the profile's time is outside the ingestion window")
	case labels["service_name"] == "" || labels["__delta__"] != "false":
		return errors.New("service_name or __delta__ is missing")
	}
	for _, kind := range append(p.SampleType, p.PeriodType) {
		if strings.ContainsAny(kind.Type, "-:") {
			return fmt.Errorf("the sample type %q is invalid", kind.Type)
		}
	}
	for _, s := range p.Sample {
		if err := checkPyroscopeSample(s, labels); err != nil {
			return err
		}
	}
	return nil
}

func readPyroscope(header http.Header, body []byte) ([]profile, error) {
	if header.Get("Content-Type") != "application/proto" {
		return nil, refusal{http.StatusUnsupportedMediaType, "not application/proto"}
	}
	switch series := fields(body, 1); len(series) {
	case 0:
		return nil, errors.New("no profiles received")
	case 1:
		return readSeries(series[0], series[0], checkPyroscope)
	}
	return nil, errors.New("a request of several series is not atomic")
}

func checkParca(p *pprof.Profile, _ map[string]string, _ int) error {
	if !isNumberedInOrder(p.Mapping, func(m *pprof.Mapping) uint64 { return m.ID }) ||
		!isNumberedInOrder(p.Location, func(l *pprof.Location) uint64 { return l.ID }) ||
		!isNumberedInOrder(p.Function, func(f *pprof.Function) uint64 { return f.ID }) {
		return errors.New("a table's IDs are not 1, 2, 3...")
	}
	return nil
}

func isNumberedInOrder[T any](table []T, id func(T) uint64) bool {
	for i, item := range table {
		if id(item) != uint64(i+1) {
			return false
		}
	}
	return true
}

func readParca(method string, message []byte) (profiles []profile, err error) {
	if method != "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw" {
		return nil, errors.New("no such method")
	}
	for _, series := range fields(message, 2) {
		more, err := readSeries(field(series, 1), series, checkParca)
		if err != nil {
			return nil, err
		}
		profiles = append(profiles, more...)
	}
	return profiles, nil
}

func readPart(parts *multipart.Reader, name, file string) ([]byte, error) {
	part, err := parts.NextPart()
	if err != nil || part.FormName() != name || part.FileName() != file {
		return nil, fmt.Errorf("the part %s is missing or out of place (%v)", name, err)
	}
	return io.ReadAll(part)
}

func readDatadogTags(text []byte) (map[string]string, error) {
	var event struct {
		Version, Family string
		Start, End      time.Time
		Attachments     []string
		Tags            string `json:"tags_profiler"`
	}
	if err := json.Unmarshal(text, &event); err != nil {
		return nil, err
	}
	tags := map[string]string{}
	for tag := range strings.SplitSeq(event.Tags, ",") {
		key, value, found := strings.Cut(tag, ":")
		if !found {
			return nil, fmt.Errorf("the tag %q has no value", tag)
		}
		tags[key] = value
	}
	if event.Version != "4" || event.Family != "native" || event.End.Before(event.Start) ||
		!slices.Equal(event.Attachments, []string{"profile.pprof"}) || tags["service"] == "" {
		return nil, fmt.Errorf("the event is invalid: %s", text)
	}
	return tags, nil
}

func readDatadog(header http.Header, body []byte) ([]profile, error) {
	kind, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if kind != "multipart/form-data" || header.Get("DD-EVP-ORIGIN") == "" {
		return nil, errors.New("a header is missing or wrong")
	}
	parts := multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	event, eventErr := readPart(parts, "event", "event.json")
	packed, profileErr := readPart(parts, "profile.pprof", "profile.pprof")
	tags, tagsErr := readDatadogTags(event)
	plain, zstdErr := zstd.DecodeTo(nil, packed)
	p, parseErr := pprof.ParseData(plain)
	if err := errors.Join(eventErr, profileErr, tagsErr, zstdErr, parseErr); err != nil {
		return nil, err
	}
	return columnsOf(p, tags)
}
