"""Protects face_recognition from photos: python examples/recognise.py PHOTO [VIDEO]"""

import sys

import cv2
import face_recognition as fr  # type: ignore

from liveness import Checker

[resident] = fr.face_encodings(fr.load_image_file(sys.argv[1]))
checker, video = Checker(), cv2.VideoCapture((file := "".join(sys.argv[2:3])) or 0)
while (got := video.read())[0]:
    face = checker.update(got[1], video.get(cv2.CAP_PROP_POS_MSEC) / 1000 if file else None).face
    if face and fr.compare_faces(fr.face_encodings(face.rgb, [face.location]), resident, 0.5)[0]:
        print("the resident is here in person")
