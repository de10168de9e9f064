"""The largest inputs that are accepted."""

MB = 1_000_000

IMAGE_BYTES = 30 * MB
IMAGE_PIXELS = 120_000_000
REQUEST_IMAGES = 32
REQUEST_BYTES = 100 * MB
REQUEST_FACES = 1000  # in one request, and so in any one photo
NAMED_FACES = 200  # XMP regions of one photo
TOP_K = 100
IDENTITY_CHARACTERS = 200
METADATA_BYTES = 16 * 1024
ARCHIVE_BYTES = 4000 * MB
ARCHIVE_FILES = 200_000
JOB_PAGE = 10_000  # files, groups or findings in one reply
GRID_SIDE = 128  # of descriptor arrays, which only Python callers can give
SERVICE_GRID_SIDE = 64  # of a face's descriptors
IMAGE_SIDE = 65_535
FRAME_PIXELS = 36_000_000  # of a video; 8K has 33 million
FRAME_BYTES = 8 * MB  # on the WebSocket
CAMERA_CHARACTERS = 64
FRAME_FACES = 50  # the largest are followed
IMAGE_MEMORY = 640 * MB  # for decoding and searching one image
