import com.google.protobuf.CodedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;

/** Writes the fields of a protobuf message, so that the jobs need no generated code. */
interface Fields {
  void write(CodedOutputStream out) throws IOException;

  static byte[] encode(Fields fields) {
    try {
      var bytes = new ByteArrayOutputStream(128);
      var out = CodedOutputStream.newInstance(bytes, 128);
      fields.write(out);
      out.flush();
      return bytes.toByteArray();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
