// Usage: example HOST:PORT ACTUAL GOLDEN
//
// It streams two files that state their own dtypes, and exits as the CLI does. $PRECISION_TLS_CA
// and $PRECISION_TOKEN are used if they are set. docs/clients.md shows how to generate example/pb.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"

	pb "example/pb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// The release whose protos this is built with. An older server would skip fields in silence.
const major, minor = 0, 4

// The server was busy or stopping, or its reply was cut short.
var retried = map[codes.Code]bool{codes.Unavailable: true, codes.Canceled: true, codes.Unknown: true, codes.Internal: true}

func isOlder(trailer metadata.MD) bool {
	var itsMajor, itsMinor int
	_, err := fmt.Sscanf(strings.Join(trailer.Get("precision-version"), ""), "%d.%d", &itsMajor, &itsMinor)
	return err != nil || itsMajor < major || itsMajor == major && itsMinor < minor
}

func tensor(path string) *pb.Tensor {
	info, err := os.Stat(path)
	if err != nil {
		return &pb.Tensor{Source: &pb.Tensor_Unavailable{Unavailable: err.Error()}}
	}
	return &pb.Tensor{Origin: path, Source: &pb.Tensor_StreamedBytes{StreamedBytes: info.Size()}}
}

// A failed read or send leaves the stream short, and CloseAndRecv then gives the reason.
func send(stream pb.PrecisionService_CheckStreamClient, role pb.Role, path string) {
	file, err := os.Open(path)
	defer file.Close()
	for offset := 0; err == nil; {
		data := make([]byte, 1<<19)
		var size int
		if size, err = file.Read(data); err == nil {
			chunk := &pb.Chunk{Role: role, Offset: int64(offset), Data: data[:size]}
			err = stream.Send(&pb.CheckStreamRequest{Part: &pb.CheckStreamRequest_Chunk{Chunk: chunk}})
			offset += size
		}
	}
}

func attempt(ctx context.Context, client pb.PrecisionServiceClient, id, actual, golden string) (*pb.CheckReport, error) {
	stream, err := client.CheckStream(ctx)
	if err != nil {
		return nil, err
	}
	header := &pb.CheckRequest{RequestId: id, Outputs: []*pb.Output{{Actual: tensor(actual), Golden: tensor(golden)}}}
	header.Criteria = &pb.Criteria{Standard: "roundoff"}
	if stream.Send(&pb.CheckStreamRequest{Part: &pb.CheckStreamRequest_Header{Header: header}}) == nil {
		send(stream, pb.Role_ROLE_ACTUAL, actual)
		send(stream, pb.Role_ROLE_GOLDEN, golden)
	}
	report, err := stream.CloseAndRecv()
	if err == nil && isOlder(stream.Trailer()) {
		return nil, status.Error(codes.FailedPrecondition, "upgrade the server first")
	}
	return report, err
}

func check(address, actual, golden string) (*pb.CheckReport, error) {
	transport := grpc.WithInsecure()
	if ca := os.Getenv("PRECISION_TLS_CA"); ca != "" {
		tls, err := credentials.NewClientTLSFromFile(ca, "")
		if err != nil {
			return nil, err
		}
		transport = grpc.WithTransportCredentials(tls)
	}
	connection, err := grpc.Dial(address, transport)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	if token := os.Getenv("PRECISION_TOKEN"); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	id := make([]byte, 16)
	if _, err := rand.Read(id); err != nil {
		return nil, err
	}
	for pause := 100 * time.Millisecond; ; pause *= 2 {
		report, err := attempt(ctx, pb.NewPrecisionServiceClient(connection), fmt.Sprintf("%x", id), actual, golden)
		if !retried[status.Code(err)] || pause > 5*time.Second {
			return report, err
		}
		time.Sleep(pause)
	}
}

func main() {
	report, err := check(os.Args[1], os.Args[2], os.Args[3])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		if code := status.Code(err); code == codes.InvalidArgument || code == codes.ResourceExhausted {
			os.Exit(2)
		}
		os.Exit(3)
	}
	for _, result := range report.Results {
		fmt.Println(result.Output, result.Summary)
	}
	if report.Verdict != pb.Verdict_VERDICT_PASS {
		os.Exit(1)
	}
}
