import com.google.protobuf.CodedInputStream;
import java.io.IOException;

/** The fields of xpledger.v1.Award that the jobs use. */
record Award(String player, String mini, int xp) {
  static Award parse(byte[] bytes) throws IOException {
    var in = CodedInputStream.newInstance(bytes);
    String player = "";
    String mini = "";
    int xp = 0;
    for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
      switch (tag >> 3) {
        case 1 -> player = in.readString();
        case 2 -> mini = in.readString();
        case 3 -> xp = in.readSInt32();
        default -> in.skipField(tag);
      }
    }
    return new Award(player, mini, xp);
  }

  byte[] bytes() {
    return Fields.encode(out -> {
      out.writeString(1, player);
      out.writeString(2, mini);
      out.writeSInt32(3, xp);
    });
  }
}
