format_version: 1
family: detr
classes:
- N/A
- person
- bicycle
- car
- motorcycle
- airplane
- bus
- train
- truck
- boat
- traffic light
- fire hydrant
- street sign
- stop sign
- parking meter
- bench
- bird
- cat
- dog
- horse
- sheep
- cow
- elephant
- bear
- zebra
- giraffe
- hat
- backpack
- umbrella
- shoe
- eye glasses
- handbag
- tie
- suitcase
- frisbee
- skis
- snowboard
- sports ball
- kite
- baseball bat
- baseball glove
- skateboard
- surfboard
- tennis racket
- bottle
- plate
- wine glass
- cup
- fork
- knife
- spoon
- bowl
- banana
- apple
- sandwich
- orange
- broccoli
- carrot
- hot dog
- pizza
- donut
- cake
- chair
- couch
- potted plant
- bed
- mirror
- dining table
- window
- desk
- toilet
- door
- tv
- laptop
- mouse
- remote
- keyboard
- cell phone
- microwave
- oven
- toaster
- sink
- refrigerator
- blender
- book
- clock
- vase
- scissors
- teddy bear
- hair drier
- toothbrush
processing:
  score_floor: 0.01
  nms_iou: 0.5
  input_pixels: 480000
pretrained:
  hub_name: facebook/detr-resnet-50
  revision: 1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b
  sha256: 830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81
fit:
  calibration: generic
  network: 856ad3aad61489c9c5cd1643338d2ad5bb404e27b0edf821631c2b2104bedb00
  feature_versions:
    metadetect: 1
    gradients: 1
    scores: 1
    sampling: 1
    context: 1
  on_fold_networks: false
  meta:
    features:
    - context_own_class_iou
    - context_own_class_inside
    - context_own_class_around
    - context_other_class_iou
    - context_other_class_inside
    - context_other_class_around
    - context_class_best
    - context_class_sum
    - context_class_better
    - context_support
    - context_scene_sum
    - context_aspect
    - context_side
    - x1
    - y1
    - x2
    - y2
    - score
    - area
    - perimeter
    - area_per_perimeter
    - candidates
    - x1_min
    - x1_max
    - x1_mean
    - x1_std
    - y1_min
    - y1_max
    - y1_mean
    - y1_std
    - x2_min
    - x2_max
    - x2_mean
    - x2_std
    - y2_min
    - y2_max
    - y2_mean
    - y2_std
    - score_min
    - score_max
    - score_mean
    - score_std
    - area_min
    - area_max
    - area_mean
    - area_std
    - perimeter_min
    - perimeter_max
    - perimeter_mean
    - perimeter_std
    - area_per_perimeter_min
    - area_per_perimeter_max
    - area_per_perimeter_mean
    - area_per_perimeter_std
    - iou_runner_up
    - iou_min
    - iou_max
    - iou_mean
    - iou_std
    - gradient_class_min
    - gradient_class_max
    - gradient_class_mean
    - gradient_class_std
    - gradient_class_l1
    - gradient_class_l2
    - gradient_l1_min
    - gradient_l1_max
    - gradient_l1_mean
    - gradient_l1_std
    - gradient_l1_l1
    - gradient_l1_l2
    - gradient_giou_min
    - gradient_giou_max
    - gradient_giou_mean
    - gradient_giou_std
    - gradient_giou_l1
    - gradient_giou_l2
    groups:
    - context
    - candidates
    - gradients
    classifier:
      baseline:
        slope: 0.76558
        intercept: -2.13562
        offsets:
          airplane: 0.0054
          apple: 0.37791
          backpack: -0.0887
          banana: -0.08875
          baseball bat: -0.0072
          baseball glove: 0.00814
          bear: 0.00118
          bed: 0.05519
          bench: -0.13001
          bicycle: -0.03917
          bird: -0.07368
          boat: -0.13524
          book: 0.10853
          bottle: 0.01813
          bowl: 0.07305
          broccoli: -0.0284
          bus: -0.02409
          cake: -0.01981
          car: -0.15193
          cat: 0.08454
          cell phone: -0.07371
          chair: 0.12614
          clock: 0.01424
          couch: -0.07173
          cow: -0.21171
          cup: -0.03794
          dining table: 0.14048
          dog: -0.0101
          donut: -0.18385
          elephant: 0.02876
          fire hydrant: 0.02094
          fork: 0.17039
          frisbee: 0.00079
          giraffe: 0.01982
          hair drier: 0.04203
          handbag: -0.14789
          horse: 0.00553
          keyboard: 0.0245
          knife: 0.00425
          laptop: 0.01505
          microwave: -0.06202
          motorcycle: 0.12696
          mouse: -0.03782
          orange: 0.06947
          oven: 0.0953
          parking meter: 0.0016
          person: -0.08838
          pizza: -0.02599
          potted plant: 0.01697
          refrigerator: 0.03347
          remote: 0.01683
          sandwich: 0.03461
          scissors: 0.00244
          sheep: 0.281
          sink: 0.08387
          skateboard: 0.01268
          skis: 0.00549
          snowboard: 0.09997
          spoon: -0.00076
          sports ball: 0.03276
          stop sign: 0.00143
          suitcase: 0.07271
          teddy bear: -0.00219
          tennis racket: 0.20118
          tie: -0.08036
          toaster: 0.07478
          toilet: 0.00579
          toothbrush: 0.00377
          traffic light: -0.10154
          train: -0.02789
          truck: -0.71546
          tv: 0.05899
          umbrella: 0.01394
          vase: -0.05114
          wine glass: 0.00477
          zebra: 0.0217
      trees:
        name: classifier.ubj
        sha256: 6f8055bd1d1786a4a322ef124f9ba89f7b0c23ff8e3c325116bea37739fc407a
    regressor:
      baseline:
        slope: 0.41909
        intercept: -1.47713
        offsets:
          airplane: 0.10478
          apple: 0.20727
          backpack: -0.16213
          banana: -0.04415
          baseball bat: -0.00278
          baseball glove: -0.00035
          bear: 0.00429
          bed: 0.02894
          bench: -0.11148
          bicycle: 0.00149
          bird: -0.07784
          boat: 0.03584
          book: 0.06369
          bottle: -0.08852
          bowl: -0.03633
          broccoli: 0.01955
          bus: -0.00325
          cake: -0.04115
          car: 0.14173
          cat: 0.13279
          cell phone: -0.13377
          chair: 0.18471
          clock: -0.02792
          couch: -0.05352
          cow: -0.35723
          cup: -0.18591
          dining table: 0.1627
          dog: 0.00409
          donut: -0.25747
          elephant: 0.1404
          fire hydrant: 0.016
          fork: 0.09269
          frisbee: 0.00245
          giraffe: 0.03986
          hair drier: 0.045
          handbag: -0.20733
          horse: -0.00159
          keyboard: 0.03925
          knife: -0.00202
          laptop: 0.01849
          microwave: -0.03846
          motorcycle: 0.15222
          mouse: -0.08392
          orange: 0.11857
          oven: 0.07244
          parking meter: 0.00987
          person: -0.23489
          pizza: -0.01329
          potted plant: 0.05083
          refrigerator: 0.08798
          remote: 0.06198
          sandwich: 0.02355
          scissors: 0.00522
          sheep: 0.17839
          sink: 0.16182
          skateboard: 0.02533
          skis: 0.11387
          snowboard: 0.22343
          spoon: -0.11208
          sports ball: 0.02268
          stop sign: 0.00629
          suitcase: 0.18431
          teddy bear: -0.00533
          tennis racket: 0.1481
          tie: -0.03533
          toaster: 0.04087
          toilet: 0.00202
          toothbrush: -0.01718
          traffic light: -0.00053
          train: -0.01435
          truck: -0.92017
          tv: 0.06319
          umbrella: 0.06695
          vase: -0.06899
          wine glass: -0.01212
          zebra: 0.04545
      trees:
        name: regressor.ubj
        sha256: a5f069632db221a3dc4607bd144593e942c0b387c542b730e96884419e46285b
    blend:
      classifier: 0.69472
      regressor: 0.43338
      intercept: 0.0694
  fitted_on:
    data_sets:
    - coco_val2017
    - kitti_object
    frames:
    - ffe0f0cec3b2e27a
    - d5b79e7fa716f85c
    - 99479f61ef2931ea
    - 83bf9d868bb6de24
    - a7387846c67b6900
    - bad16bff668a52e7
    - fe6cdcb9053cb162
    - 3e9ffc06c76b3b85
    - 14ce4ee59869b146
    - f75a5898681ea62e
    - 27fdc374629bb5fc
    - 33e728e922af408a
    - ee2064827182164b
    - 1edeecdf29069ce3
    - 2aedd846bfe767e8
    - 5dc30fc8cef779e2
    - 2b9444ef969f3b95
    - 298290da37182362
    - 6f51ea5ea5be7df9
    - c6cfc7e454a432c3
    - 525a4c70b1b323f8
    - b6ceb52f4df09d31
    - 5a6b48050afa98ed
    - aa3c48a0adbec408
    - deb91b4988babf28
    - e2e2b301b618eea6
    - 9342497f96050e68
    - f06e5539ac4ea05d
    - 2af75bb532148dca
    - e994ae206640b01c
    - 7fede90a53bf0dbf
    - 3d3bf4b1c4d7ef33
    - badb2570222f6900
    - dc4e568c1617d23f
    - 89dabb8b6940b9c0
    - 5018ca72abedb01b
    - bf4b43dbc437cdfe
    - cb45c60d48a145e5
    - 1a1f2ae67509d3e9
    - 19878c6e51fa8bcf
    - cac12003fbac894b
    - 7ad4e20484b99652
    - dbd1f174227e2298
    - 20a7e7f2310e42c3
    - c57ab832bf70043e
    - 2c8d100ab71de8b3
    - 9c62105390761ac4
    - e9e17bf0364c044c
    - 5957b55666219c91
    - bdb827513fc99128
    - 971c9a2ae1dedd85
    - bda77cd5d1369d0d
    - d181d6cf8249031c
    - 09b8085dfe9fd2ea
    - 1cf48bddb1bcab80
    - d756e1d84259e095
    - 02df0f1cd1c0997a
    - 781909e63cac8814
    - b291408094516697
    - e0c8cac89ad9cf5f
    - 3cfea124dbcca946
    - 8688f9b42ebc4843
    - 1400efb8808a3d5b
    - 4a175dded2929c5a
    - c36003fc88ffeba4
    - f95ec5582f5310a2
    - 3f9b03989d2abed1
    - fa4a703a4b75abb7
    - 349e8a6b5af5f745
    - 1254508368e11e09
    - 0d4127a6ed2cb321
    - 87908252c0c03d2a
    - 8695e43af989afc4
    - b4d43721cbdd42e8
    - dfe178b6e9a2bf5d
    - 4bb0d5850695a099
    - f07d8b177d8f2b0a
    - 875de71a2c80883b
    - 075b357e2d31b1bc
    - 56c9f4137b95e06e
    - 574c21ac9a17d685
    - a793439d7b18f3d7
    - 18d7b9ea545f1561
    - 09e1d25c75f7879b
    - c15957d6f41d5a02
    - 6c775b14fadf4e5c
    - 11632ed3fb470d62
    - 09bfb958119e6883
    - 3e1fd76af6b82f92
    - 0518c35b7359ef5f
    - 6774fb650081bd03
    - 0b7f35a9bfd6b2cc
    - f036ac1ee1ad086e
    - c37fc38e4bcf3673
    - b0580bb47eee4718
    - 490b505d79c8fe73
    - 9e8d0db88fca8eac
    - 05f27bd1f910d754
    - e2867af244564b4d
    - 5ab2ab206221f51d
    - a736cbd407d12492
    - 431bf6f6a8153c8d
    - 90536452d9eab598
    - 3ac1735a37375f41
    - 36f56bd366552bab
    - a58776b09d34fb1c
    - 409a0b4438f67db0
    - dc5264fca03aa6eb
    - e41efcb6de850c22
    - d539581c8f79189c
    - 2757d460f5dc41df
    - 8d6aa4c15bbd4a3d
    - 304490ba22702c33
    - 31430f4f31af2e65
    - 81036e92551528f0
    - 3d4490937783d48c
    - 5f616a0e71f3bc8a
    - 69d32a91d82468a3
    - 33cbe32cfb91e754
    - 417fd1dedc3ab0c0
    - 99d451a808c601cb
    - 8194b9a1efda00e1
    - 116519cb93250486
    - 05f972ea5cf50175
    - 3ca9141e7db50a7a
    - c8f0461c3ac4e438
    - bc1d4d67f492a600
    - 8df38feae6e1b360
    - e1579cacf4d87bf6
    - b5452c141e8d3ff6
    - 391a43674d62a63e
    - 6af4dea714b4cc12
    - c507abfbfad954f0
    - 6a965de190ea7446
    - cd1d1e2ff8cfdcfc
    - 920ec4d0bc9a91b8
    - be80169c5cd85195
    - a606878c81918e9a
    - c23ad910f82e1474
    - 6718c78518625dfa
    - 88fafef3494be761
    - 1d5b2d15dc387dd0
    - 4e4775dfc9d9dd1e
    - d191bf40514a1de4
    - 4ca969189b1ce270
    - bf7058fc7ef87d93
    - faa2293affa63957
    - 493a9966c053d7f9
    - 6454317cd6ecf8f5
    - 19569c4ea892be72
    - 56eed5fe94d3784b
    - 2010e0a9749b4160
    - 93110e251acd73e2
    - a86829067e528b6f
    - 174f2b16c13df164
    - b410a823275635e5
    - 3e274f5be7fa4421
    - 74aa21cb9c601208
    - 170ba29381befa7a
    - 7dce7b760d88f31c
    - 4f290aa60a2a4e93
    - ab87a21ab8bef0de
    - 629b898d464c79d9
    - 5c57f08b7e795f43
    - 9a5c5b6948e8a624
    - 32b1fe6f02036b5f
    - d436e8fb39c2b480
    - 81fb4c78a663bab2
    - e4f9af17466def79
    - 62178782d67db3a6
    - a630fa56cb82131f
    - 4f0dc0c25e64c801
    - f2a93fc03252ad73
    - d5e85f0a348f8876
    - 22292c8149ba516b
    - 2241320fbf9a71c7
    - 2b623ad68775b6e7
    - 35e1a85205448541
    - 1aa7d484a3c01fc6
    - dfa8dee745983ca5
    - 5f729225d4621ee6
    - 8b72ae58e8dc540c
    - a5993992d45f76f4
    - 4308527e313e8020
    - 6b3900628eed6236
    - fd2028a4c39fd28e
    - fc733e63e9085d18
    - f3cb8e4b768ddb91
    - 257f36a17d2c1ab5
    - 09c0c683ac781a6e
    - 1de5ff405d6eb45a
    - 30ce338828cc5cf0
    - 83402a08bf7a1dc3
    - 338160854ce4e61a
    - e1010f119585c3cf
    - 05f71533983767ab
    - 49cee25b684aba2f
    - ff931c65d0871134
    - c952624d6aea25aa
    - 0a19edf42acc614a
    - 3658a7f9cf56d602
    - 8b9051187715c39a
    - 15822a66afb02d3f
    - af186552416c4d35
    - 9e772c32d1fc4ce7
    - 1fb4261eba1bb2cb
    - 0128db53b51aed1a
    - 40686e53e0e65e10
    - f4d736672499ef64
    - 1f17dfe5cd3b5556
    - a33119135f5a2638
    - 883c56719d3b913d
    - fa1fb4c60f63b351
    - 2e9ef0b336c19978
    - 4919d0e04f2bc980
    - 0e90cea914339910
    - e902b54be327dd72
    - 857f395bd67001f7
    - 543666e26755084d
    - 565049744b20349a
    - 45913e3e4ce9f620
    - 09e4e2339df157fc
    - f3af6e4371efdb03
    - beedd969443e3ffc
    - 02cd70ba55b58f56
    - a13363f1ed0d669e
    - 9388b15879c98165
    - 229d36c92f20d807
    - 8e4bbe624827fde4
    - 9b2c89a45cc90e3f
    - dfc3749a19e170b1
    - 69972f9bc950c0b1
    - 0438d44064346ceb
    - cb83bce4a02d1214
    - e61508a7901fa3fe
    - 04b47c52876868b4
    - db7891789482b8d0
    - cc07b38e25e52c79
    - 17cc896e89a24e4f
    - 44b2284063749723
    - c51e7a960013272c
    - 00c7b5ba69ff2ab3
    - 2ffa2b788880a0fd
    - 11a9227162bf620e
    - 5d35c34f75818582
    - 21972fdb8ba773c4
    - d3ecea7dce08d69e
    - 2535d1f9d0aef428
    - 8e4fb60dad599067
    - e1eec7a3e3c5f963
    - 59249c624cab9469
    - a33f4ba13b074da3
    - 78198bed47d1c42f
    - 424393dafc6eb2ef
    - 8bab5a10382e82c9
    - 5fee1785cb2709f7
    - 4befd6a0ca64e6c1
trained_on:
  data_sets: []
  frames: []
fold_networks: []
